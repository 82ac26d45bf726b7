//go:build real

package volumes

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
)

const nobody = 65534

func mountAs(t *testing.T, node *Node, request Request) *View {
	t.Helper()
	view, err := node.Mount(t.Context(), request)
	must(t, err)
	t.Cleanup(func() { must(t, view.Close()) })
	return view
}

func mounted(t *testing.T, node *Node, volumes ...*batchpb.Volume) *View {
	t.Helper()
	return mountAs(t, node, Request{Volumes: volumes})
}

// wantOutput runs a script in the view, and checks that its output contains want.
func wantOutput(t *testing.T, view *View, uid uint32, script, want string) {
	t.Helper()
	var output bytes.Buffer
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir = "/"
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	err := view.Do(cmd.Start)
	if err == nil {
		err = cmd.Wait()
	}
	if !strings.Contains(output.String(), want) {
		t.Errorf("%s\nprinted %q (%v), want %q", script, &output, err, want)
	}
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("%s holds %v (%v), want nothing", dir, left, err)
	}
}

func TestTwoTasksUseOneMountPathAndTheNodeSeesNeither(t *testing.T) {
	node := newNode(t, map[string]string{"one": folderWith(t, "first"), "two": folderWith(t, "second")})
	ordinary := folderWith(t)
	must(t, os.Chmod(filepath.Dir(ordinary), 0o711))
	for _, path := range []string{"/candor-test-data", "/mnt/disks/candor-test/data", ordinary + "/deep/data"} {
		one, two := mounted(t, node, bucket("one", path)), mounted(t, node, bucket("two", path))
		wantOutput(t, one, 0, "echo [$(ls "+path+")]", "[first]")
		must(t, one.Close())
		wantOutput(t, two, nobody, "echo [$(ls "+path+")]", "[second]")
		wantOutput(t, &View{}, 0, "echo [$(ls "+path+" 2>/dev/null)]", "[]")
		must(t, two.Close())
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			t.Errorf("%s is left on the node (%v)", path, err)
		}
	}
	wantEmpty(t, ordinary)
	wantEmpty(t, node.dir)
}

func TestAVolumeBelowTheRootLeavesTheRestOfTheNodeAsItIs(t *testing.T) {
	dir := folderWith(t)
	view := mounted(t, newNode(t, nil), disk("d", "/candor-test-data"))
	wantOutput(t, view, 0, "echo kept >"+dir+"/f && test -c /dev/null && test -d /proc/$$ && cd /tmp/.. && ls -d candor*", "candor-test-data")
	wantOutput(t, &View{}, 0, "cat "+dir+"/f", "kept")
}

func TestTasksComeAndGoAtOneMountPath(t *testing.T) {
	node := newNode(t, nil)
	dir := folderWith(t)
	var tasks sync.WaitGroup
	for i := range 8 {
		tasks.Go(func() {
			for range 10 {
				view, err := node.Mount(t.Context(), Request{Volumes: []*batchpb.Volume{disk("d", dir+"/a/b")}})
				if err != nil {
					t.Error(err)
					return
				}
				wantOutput(t, view, 0, fmt.Sprintf("cd %s/a/b && touch %d && echo \"[$(ls)]\"", dir, i), fmt.Sprintf("[%d]", i))
				if err := view.Close(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	tasks.Wait()
	wantEmpty(t, node.dir)
}

func TestWritesReachTheBucketAndScratchIsRemoved(t *testing.T) {
	data := folderWith(t, "in/reads")
	node := newNode(t, map[string]string{"b": data})
	var notes []string
	view := mountAs(t, node, Request{UID: nobody, GID: nobody, Note: func(line string) { notes = append(notes, line) }, Volumes: []*batchpb.Volume{
		bucket("b/in", "/mnt/disks/work/in", "-o ro,noexec", "--implicit-dirs --uid 7"),
		bucket("b/out/run", "/mnt/disks/out"),
		disk("d", "/mnt/disks/work"),
		disk("d", "/mnt/disks/again"),
	}})
	wantOutput(t, view, nobody, "cd /mnt/disks && cp work/in/reads work/copy && cp again/copy out/result && echo done", "done")
	wantOutput(t, view, 0, "touch /mnt/disks/work/in/new", "Read-only")
	wantOutput(t, view, 0, "grep ' /mnt/disks/work/in ' /proc/self/mounts", "noexec")
	must(t, view.Close())

	wantOutput(t, &View{}, 0, "cat "+data+"/out/run/result", "in/reads")
	wantEmpty(t, node.dir)
	if len(notes) != 1 || !strings.HasSuffix(notes[0], "/mnt/disks/work/in: --uid=7") {
		t.Errorf("noted %q, want the one option that had no effect", notes)
	}
	wantError(t, view.Do(func() error { return nil }), "no longer mounted")
}

func TestAFailedMountNamesItsVolumeAndLeavesNothing(t *testing.T) {
	data, outside := folderWith(t, "file"), folderWith(t)
	must(t, os.Symlink(outside, data+"/link"))
	node := newNode(t, map[string]string{"b": data})
	for says, volume := range map[string]*batchpb.Volume{
		"at /mnt/b/: another volume has the same":  disk("d", "/mnt/b/"),
		"/mnt/b/link/d: a symlink leads out":       disk("d", "/mnt/b/link/d"),
		"at /mnt/c: open " + data + "/file: not a": bucket("b/file", "/mnt/c"),
	} {
		_, err := node.Mount(t.Context(), Request{Volumes: []*batchpb.Volume{bucket("b", "/mnt/b"), volume}})
		wantError(t, err, says)
		wantEmpty(t, node.dir)
	}
	wantEmpty(t, outside)
}

func TestProbeOffersWhatTheNodeHas(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	features, lacks := newNode(t, map[string]string{"b/part": folderWith(t)}).Probe()
	if want := []model.Feature{model.BucketFeature("b"), model.FeatureMounts, model.FeatureNFS}; !slices.Equal(features, want) {
		t.Errorf("offers %v, want %v", features, want)
	}
	if len(lacks) != 2 || !strings.Contains(lacks[model.FeatureGCSFuse], "--bucket NAME=DIR") {
		t.Errorf("lacks %v, want only gcsfuse", lacks)
	}
}
