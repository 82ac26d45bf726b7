//go:build real

package container

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"golang.org/x/sys/unix"
)

// The engine takes over after any error, so no other test would notice if the node never wrote a layer.
func TestTheNodeWritesToALayerOfDocker(t *testing.T) {
	engine := connectToRig(t)
	defer engine.Close()
	config := &container.Config{Image: "candor-test/busybox", WorkingDir: "/bin/new"}
	created, err := engine.api.ContainerCreate(t.Context(), client.ContainerCreateOptions{Config: config})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.removeContainer(t.Context(), created.ID) //nolint:errcheck // The engine ends with the tests.
	plan := &handover{user: User{UID: 70001, GID: 70001, Name: "someone"}, home: defaultHome, workingDir: config.WorkingDir}
	if by, err := plan.apply(t.Context(), engine.filesOf(created.ID), engine.handovers); by != theNode || err != nil {
		t.Errorf("the writer is %d and the error is %v, want the node", by, err)
	}
}

func TestTheNodeLeavesToTheEngineWhatItCannotWriteAlike(t *testing.T) {
	for name, c := range map[string]struct {
		script          string // makes the layers top and bottom
		path, attribute string
		isWritten       bool
	}{
		"merged folders":           {script: "mkdir top/a; mkdir -p bottom/a/b; chmod 751 bottom/a/b", isWritten: true},
		"an opaque folder":         {script: "mkdir -p top/a/b; chmod 751 top/a/b", path: "top/a", attribute: "trusted.overlay.opaque", isWritten: true},
		"below an opaque folder":   {script: "mkdir -p top/a bottom/a/b", path: "top/a", attribute: "trusted.overlay.opaque"},
		"behind a replaced link":   {script: "mkdir -p top/a node/b; ln -s $PWD/node bottom/a"},
		"a deleted folder":         {script: "mkdir -p top/a bottom/a/b; mknod top/a/b c 0 0"},
		"an attribute on the way":  {script: "mkdir -p bottom/a/b", path: "bottom/a", attribute: "trusted.note"},
		"an attribute at the goal": {script: "mkdir -p bottom/a/b/c", path: "bottom/a/b/c", attribute: "trusted.note"},
	} {
		t.Run(name, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			dir := t.TempDir()
			check(unix.Mount("tmpfs", dir, "tmpfs", 0, "")) // The temporary folder may be on an overlay itself.
			t.Cleanup(func() { check(unix.Unmount(dir, unix.MNT_DETACH)) })
			script := exec.Command("sh", "-ec", "mkdir upper top bottom; "+c.script)
			script.Dir = dir
			check(script.Run())
			if c.attribute != "" {
				check(unix.Setxattr(dir+"/"+c.path, c.attribute, []byte("y"), 0))
			}
			upper, err := os.OpenRoot(dir + "/upper")
			check(err)
			defer upper.Close()

			l := layer{upper: upper, lowers: []string{dir + "/top", dir + "/bottom"}}
			err = l.add(new(handover).ownFolder("/a/b/c", 0o755))
			if (err == nil) != c.isWritten {
				t.Fatalf("the error is %v", err)
			}
			if !c.isWritten {
				if _, err := upper.Lstat("a/b/c"); !errors.Is(err, fs.ErrNotExist) {
					t.Errorf("the layer has the folder all the same: %v", err)
				}
				return
			}
			parent, err := upper.Lstat("a/b")
			check(err)
			if parent.Mode().Perm() != 0o751 {
				t.Errorf("the parent is %v, unlike the image's", parent.Mode())
			}
		})
	}
}
