//go:build real

package remove

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func mount(t *testing.T, source, target, kind string, flags uintptr) {
	t.Helper()
	check(t, unix.Mount(source, target, kind, flags, ""))
	t.Cleanup(func() { _ = unix.Unmount(target, unix.MNT_DETACH) })
}

// folderWithMounts has a data set bound into it in each way that a task might use.
func folderWithMounts(t *testing.T) (top, data string) {
	data = folderWith(t, "sample", "inner/.keep")
	mount(t, data, data, "", unix.MS_BIND)
	check(t, unix.Mount("", data, "", unix.MS_SHARED, ""))
	mount(t, "tmpfs", data+"/inner", "tmpfs", 0)
	check(t, os.WriteFile(data+"/inner/sample", nil, 0o644))

	top = folderWith(t, "top/own", "top/file", "top/deep/twice/.keep", "top/recursive/.keep") + "/top"
	mount(t, data+"/sample", top+"/file", "", unix.MS_BIND)
	mount(t, data, top+"/deep/twice", "", unix.MS_BIND)
	check(t, unix.Mount("", top+"/deep/twice", "", unix.MS_PRIVATE, ""))
	mount(t, data, top+"/deep/twice", "", unix.MS_BIND)
	mount(t, data, top+"/recursive", "", unix.MS_BIND|unix.MS_REC)
	return top, data
}

func TestTreeStopsAtAMount(t *testing.T) {
	top, data := folderWithMounts(t)
	for _, path := range []string{top + "/recursive", top} {
		if err := Tree(path); !errors.Is(err, ErrMounted) {
			t.Errorf("removing %s gave %v, want ErrMounted", path, err)
		}
	}
	wantExists(t, top+"/own", false)
	wantExists(t, data+"/sample", true)
	wantExists(t, data+"/inner/sample", true)
}

func TestTreeAndMountsLeavesWhatWasMounted(t *testing.T) {
	top, data := folderWithMounts(t)
	check(t, TreeAndMounts(top))
	wantExists(t, top, false)
	wantExists(t, data+"/sample", true)
	wantExists(t, data+"/inner/sample", true)
}
