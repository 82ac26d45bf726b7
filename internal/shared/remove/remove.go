// Package remove deletes folders without crossing a mount or following a link. It is
// internal to Candor.
//
// os.RemoveAll descends into whatever is mounted inside a folder, so it would delete a
// data set that a task has mounted in its work folder. The linter forbids it.
package remove

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ErrMounted is the reason why a mount point, and each folder above it, is left in place.
var ErrMounted = errors.New("something is mounted there")

// Tree removes a file, a link, or a folder with all that it holds. It removes as much as
// it can, and returns the first error. A path that does not exist is no error.
func Tree(path string) error {
	return walker{unmount: func(*os.File, string) error { return ErrMounted }}.removePath(path)
}

type walker struct {
	// unmount is called for an entry that is a mount point.
	unmount func(parent *os.File, name string) error
}

func (w walker) removePath(path string) error {
	if path == "" {
		return nil
	}
	path = filepath.Clean(path)
	name := filepath.Base(path)
	if name == "." || name == ".." || name == "/" {
		return &fs.PathError{Op: "remove", Path: path, Err: unix.EINVAL}
	}
	parent, err := os.Open(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer parent.Close()
	return w.removeEntry(parent, name)
}

// removeEntry removes one entry of an open folder. It resolves every name from an open
// folder and never from a path, so a link that is swapped in meanwhile cannot lead it elsewhere.
func (w walker) removeEntry(parent *os.File, name string) error {
	err := unlink(parent, name)
	for errors.Is(err, unix.EBUSY) { // Several mounts may lie on top of each other.
		if err := w.unmount(parent, name); err != nil {
			return pathError(parent, name, err)
		}
		err = unlink(parent, name)
	}
	if !isNotEmpty(err) {
		return pathError(parent, name, err)
	}
	if err := w.empty(parent, name); err != nil {
		return err
	}
	return pathError(parent, name, unlink(parent, name))
}

// unlink removes a file or an empty folder. The kernel answers EBUSY for a mount point
// before it looks inside. Unlike a comparison of device numbers, that also shows a bind
// mount of the same file system, and it cannot hang on a dead NFS server.
func unlink(parent *os.File, name string) error {
	asFile := unix.Unlinkat(int(parent.Fd()), name, 0)
	if asFile == nil || errors.Is(asFile, unix.ENOENT) {
		return nil
	}
	asFolder := unix.Unlinkat(int(parent.Fd()), name, unix.AT_REMOVEDIR)
	if errors.Is(asFolder, unix.ENOTDIR) {
		return asFile
	}
	return asFolder
}

func isNotEmpty(err error) bool { return errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) }

// empty removes all that a folder holds.
func (w walker) empty(parent *os.File, name string) error {
	folder, err := openFolder(parent, name)
	if err != nil {
		return pathError(parent, name, err)
	}
	defer folder.Close()
	// Trying the unlink again proves that nothing was mounted here just before the folder was opened.
	if err := unlink(parent, name); !isNotEmpty(err) {
		return pathError(parent, name, err)
	}
	// A folder may have been made read-only, as those of Go's module cache are.
	if os.Geteuid() != 0 {
		_ = folder.Chmod(0o700)
	}
	names, firstErr := folder.Readdirnames(-1)
	for _, entry := range names {
		err := w.removeEntry(folder, entry)
		if firstErr == nil {
			firstErr = err
		}
	}
	return firstErr
}

func openFolder(parent *os.File, name string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(int(parent.Fd()), name, flags, 0)
	if errors.Is(err, unix.EACCES) && os.Geteuid() != 0 { // A folder's owner may restore its permissions.
		_ = unix.Fchmodat(int(parent.Fd()), name, 0o700, 0)
		fd, err = unix.Openat(int(parent.Fd()), name, flags, 0)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), filepath.Join(parent.Name(), name)), nil
}

func pathError(parent *os.File, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "remove", Path: filepath.Join(parent.Name(), name), Err: err}
}
