package volumes

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Folder is a volume that is ready on the node.
type Folder struct {
	Source    string // on the node; no part of it is a link
	MountPath string // as the task sees it
	ReadOnly  bool
	Kind      Kind

	// origin is the node's own path of the folder that Source shows through FUSE, or "".
	origin   string
	flags    uintptr // further MS_ flags for mounting it into a script's view
	uid, gid int     // the owner of the folders that Locate makes
}

// Kind says whose rights count in a folder, and what a task can leave there.
type Kind int

const (
	// Plain storage checks the rights of the task's user, and keeps any owner and mode that root sets.
	Plain Kind = iota
	// RootsBucket is plain too. It is a root task's bucket, which View.Share can open to a container's user.
	RootsBucket
	// Shared storage is a bucket that is mounted through FUSE. It takes no setuid bits and no devices.
	Shared
	// Scratch is a folder that only its task can reach, and that is removed with the task.
	Scratch
)

// Holding returns the innermost volume that contains a path. The path must be clean, and as the task sees it.
func Holding(folders []Folder, path string) (innermost Folder, ok bool) {
	for _, f := range folders {
		_, inside := below(f.MountPath, path)
		if inside && len(f.MountPath) > len(innermost.MountPath) {
			innermost = f
			ok = true
		}
	}
	return innermost, ok
}

// Locate translates a task's path within the volume to the node's path. It refuses a link
// that leads out of the volume. In a writable volume it creates a missing folder.
func (f Folder) Locate(path string) (string, error) {
	rel, inside := below(f.MountPath, path)
	if !inside {
		return "", fmt.Errorf("%s is not in the volume at %s", path, f.MountPath)
	}
	return f.resolve(rel)
}

// resolve is Locate for a path that is relative to the volume.
func (f Folder) resolve(rel string) (string, error) {
	path, err := filepath.EvalSymlinks(filepath.Join(f.Source, rel))
	if errors.Is(err, os.ErrNotExist) && !f.ReadOnly {
		if err := f.mkdirAll(rel); err != nil {
			return "", err
		}
		path, err = filepath.EvalSymlinks(filepath.Join(f.Source, rel))
	}
	if err != nil {
		return "", err
	}
	if inOrigin, inside := below(f.origin, path); inside && f.origin != "" { // A link has named the node's own path.
		path = filepath.Join(f.Source, inOrigin)
	}
	if _, inside := below(f.Source, path); !inside {
		return "", fmt.Errorf("%s is a symlink that leads out of %s", rel, cmp.Or(f.origin, f.Source))
	}
	return path, nil
}

// descend is resolve for a task that may be allowed only parts of the volume, and returns a path relative to the
// volume. A link may lead out of the folder that it is in only to an allowed part. Otherwise a task could make a
// link in its own part, and name that in its next job.
func (f Folder) descend(rel string, isAllowed func(part string) bool) (string, error) {
	reached := "."
	for name := range strings.SplitSeq(filepath.Clean(rel), "/") {
		step := filepath.Join(reached, name)
		path, err := f.resolve(step)
		if err != nil {
			return "", err
		}
		next, _ := below(f.Source, path)
		if _, staysInside := below(reached, next); !staysInside && !isAllowed(next) {
			return "", fmt.Errorf("%s is a symlink that leads out of the project's allow.buckets", step)
		}
		reached = next
	}
	return reached, nil
}

func (f Folder) mkdirAll(rel string) error {
	root, err := os.OpenRoot(f.Source)
	if err != nil {
		return err
	}
	defer root.Close()
	mode := os.FileMode(0o755)
	if f.origin != "" {
		mode = 0o777 // The FUSE mount narrows this to the mode of the parent.
	}
	path := "."
	for name := range strings.SplitSeq(rel, "/") {
		path = filepath.Join(path, name)
		err := root.Mkdir(path, mode)
		if errors.Is(err, os.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		_ = root.Lchown(path, f.uid, f.gid) // Network storage may refuse to change the owner.
	}
	return nil
}

// below returns path relative to dir, and whether path is dir or lies within it.
func below(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

// realFolder returns the absolute path of a folder, without links.
func realFolder(path string) (string, error) {
	if path == "" {
		return "", errors.New("no folder is given")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", path)
	}
	return filepath.EvalSymlinks(path)
}
