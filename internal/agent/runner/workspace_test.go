package runner

import (
	"errors"
	"os"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"golang.org/x/sys/unix"
)

func TestTheNextJobFindsNoChangeThatTheClockHasMissed(t *testing.T) {
	const text = "echo mine"
	script := &batchpb.Runnable_Script{Command: &batchpb.Runnable_Script_Text{Text: text}}
	runnables := []*batchpb.Runnable{{Executable: &batchpb.Runnable_Script_{Script: script}}}
	for name, change := range map[string]func(s *workspace) error{
		"a file":       func(s *workspace) error { return os.WriteFile(s.workDir()+"/left", nil, 0o600) },
		"the script":   func(s *workspace) error { return os.WriteFile(s.dir+"/script-0", []byte("echo else"), 0o600) },
		"an attribute": func(s *workspace) error { return unix.Setxattr(s.workDir(), "user.left", nil, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			pool := &Workspaces{dir: t.TempDir()}
			defer pool.Close()
			key := workspaceKey{user: &User{}, parent: pool.dir}
			begin := func(job string) *workspace {
				s, err := pool.take(key, job, runnables)
				if err == nil {
					_, err = s.write("script-0", text, 0o700)
				}
				if err != nil {
					t.Fatal(err)
				}
				return s
			}

			first := begin("first")
			err := change(first)
			if errors.Is(err, errors.ErrUnsupported) {
				t.Skip(err)
			}
			ignoreTimes(first)
			if err := errors.Join(err, first.release()); err != nil {
				t.Fatal(err)
			}

			next := begin("next")
			if left, err := os.ReadDir(next.workDir()); err != nil || len(left) > 0 {
				t.Errorf("the folder holds %v, %v", left, err)
			}
			if found, err := os.ReadFile(next.dir + "/script-0"); string(found) != text {
				t.Errorf("the script is %q, %v", found, err)
			}
			if _, err := unix.Getxattr(next.workDir(), "user.left", nil); err == nil {
				t.Error("the folder has the attribute")
			}
		})
	}
}

// ignoreTimes makes it seem that no time of a workspace's files has changed.
func ignoreTimes(s *workspace) {
	for path, before := range s.stamps {
		now := stampOf(path)
		before.modified = now.modified
		before.changed = now.changed
		s.stamps[path] = before
	}
}
