//go:build real

package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func init() { runtime.LockOSThread() } // This keeps the tests off the main thread, as Group.Fork requires.

func openTree(t *testing.T, home Layout, owner string) *Tree {
	t.Helper()
	tree, err := Open(home, PoolName(fmt.Sprint("test", os.Getpid())), owner)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func getGroup(t *testing.T, tree *Tree, limits Limits) *Group {
	t.Helper()
	g, err := tree.Get(limits)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func startIn(t *testing.T, g *Group, cmd *exec.Cmd) {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if err := g.Fork(cmd.SysProcAttr, cmd.Start); err != nil {
		t.Fatal(err)
	}
}

func TestSupervisorsShareThePoolAndRemoveOnlyTheirOwn(t *testing.T) {
	older := openTree(t, Discover(), "aaaa")
	newer := openTree(t, Discover(), "bbbb")
	if err := newer.Lacks().Memory; err != nil {
		t.Fatal(err)
	}
	g := getGroup(t, older, Limits{MemoryRequest: 48 << 20})
	sleep := exec.Command("sleep", "60")
	startIn(t, g, sleep)

	uses := newer.MemoryUses()
	if len(uses) != 1 || uses[0].Group != g.Name() || uses[0].Request != 48<<20 {
		t.Errorf("the other supervisor sees %+v", uses)
	}
	if got := newer.Pools().Members("bbbb"); got != nil {
		t.Errorf("it takes %v for its own", got)
	}
	newer.Close()
	if got := older.Pools().Members("aaaa"); !slices.Equal(got, []int{sleep.Process.Pid}) {
		t.Errorf("the processes that are left are %v", got)
	}

	_ = sleep.Process.Kill()
	_ = sleep.Wait()
	g.Release(false, 0)
	older.Close()
	for _, dir := range older.Pools() {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left", dir)
		}
	}
}

func TestAGroupCannotOpenTheDevicesThatItIsDenied(t *testing.T) {
	withoutV1 := Discover()
	withoutV1.Devices = Location{}
	zero := Device{Major: 1, Minor: 5}
	full := Device{Major: 1, Minor: 7}
	for name, home := range map[string]Layout{"as mounted": Discover(), "with BPF": withoutV1} {
		tree := openTree(t, home, "aaaa")
		if err := tree.CanDenyDevices(); err != nil {
			t.Fatal(err)
		}
		// The groups are reused, which must not carry rules over.
		for _, c := range []struct {
			denied []Device
			opens  string
		}{
			{[]Device{zero, full}, "null"},
			{nil, "null zero full"},
			{[]Device{full, {IsBlock: true, Major: 1, Minor: 5}, {Major: 2, Minor: 3}}, "null zero"},
			{[]Device{zero, full}, "null"},
		} {
			g := getGroup(t, tree, Limits{DeniedDevices: c.denied})
			var output strings.Builder
			cmd := exec.Command("sh", "-c", `for name in null zero full; do true </dev/$name && echo $name; done; true`)
			cmd.Stdout = &output
			startIn(t, g, cmd)
			_ = cmd.Wait()
			g.Release(true, 0)
			if got := strings.Join(strings.Fields(output.String()), " "); got != c.opens {
				t.Errorf("%s: denied %v, it opens %q, want %q", name, c.denied, got, c.opens)
			}
		}
		tree.Close()
	}
}

func TestOnlyAFewGroupsKeepFilesOpen(t *testing.T) {
	tree := openTree(t, Discover(), "aaaa")
	defer tree.Close()
	countFiles := func() int {
		files, _ := os.ReadDir("/proc/self/fd")
		return len(files)
	}
	before := countFiles()
	for _, mayHold := range []int{0, tree.maxHot} { // The second round reuses groups.
		var groups []*Group
		for range 2 * maxIdle {
			groups = append(groups, getGroup(t, tree, Limits{}))
		}
		if held := countFiles() - before; held > mayHold*len(groups[0].files) {
			t.Errorf("%d groups hold %d files", len(groups), held)
		}
		for _, g := range groups {
			g.Release(true, 0)
		}
	}
}
