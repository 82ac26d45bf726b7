package volumes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// source is a folder or file of the node, held open so that no link can be put in its place.
type source struct {
	file   *os.File
	mounts []string // the folder and the mounts in it, relative to it
	// isCopy says that file is a copy of the node's mounts, which any namespace can attach.
	isCopy bool
}

// openSource opens a path of the node so that the view's thread can mount it.
func (v *View) openSource(path string, flags int) (s *source, err error) {
	if v.sandbox == nil {
		// A bind needs no recent kernel, but its source must have been opened in the same namespace.
		err = v.thread.Do(func() error {
			s, err = openSource(path, flags)
			return err
		})
		return s, err
	}
	// The sandbox hides the path, so the mounts are copied from the node's namespace.
	s, err = openSource(path, flags)
	if err != nil {
		return nil, err
	}
	defer s.file.Close()
	tree, err := unix.OpenTree(int(s.file.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("copy the mount of %s: %w", path, err)
	}
	return &source{file: os.NewFile(uintptr(tree), path), mounts: s.mounts, isCopy: true}, nil
}

func openSource(path string, flags int) (*source, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, unix.O_PATH|flags, 0)
	if err != nil {
		return nil, err
	}
	if err := checkOpenedAt(file, path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s := &source{file: file, mounts: []string{"."}}
	for _, m := range mounts {
		rel, _ := below(path, m.Mountpoint)
		s.mounts = append(s.mounts, rel)
	}
	return s, nil
}

// writeSource makes a file with the given content. It is kept where only the agent can
// change it, because programs that run as root, such as su, may trust it.
func (v *View) writeSource(content string) (*source, error) {
	file, err := os.CreateTemp(v.dir, "file")
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return nil, err
	}
	return v.openSource(file.Name(), 0)
}

// attach mounts the source at a path that exists.
func (s *source) attach(path string) error {
	if !s.isCopy {
		return unix.Mount(pathOf(s.file), path, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err := unix.MoveMount(int(s.file.Fd()), "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS); err != nil {
		return err
	}
	// Unless the copy is a slave, a volume that is mounted within it would appear on the node too.
	return unix.Mount("", pathOf(s.file), "", unix.MS_SLAVE|unix.MS_REC, "")
}

// cover mounts the source, which is a file, read-only at path.
func (s *source) cover(path string) error {
	// If the file is missing, its folder has been shadowed, so creating it does not touch the node.
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
	}
	if err := s.attach(path); err != nil {
		return err
	}
	return restrict(path, unix.MS_RDONLY)
}

// bind mounts the source at the volume's mount path, with the volume's options.
func (s *source) bind(f Folder) error {
	if err := os.MkdirAll(f.MountPath, 0o755); err != nil {
		return err
	}
	if err := s.attach(f.MountPath); err != nil {
		return err
	}
	flags := f.flags
	if f.ReadOnly {
		flags |= unix.MS_RDONLY
	}
	if flags == 0 {
		return nil
	}
	for _, rel := range s.mounts {
		if err := restrict(filepath.Join(f.MountPath, rel), flags); err != nil {
			return fmt.Errorf("apply mountOptions: %w", err)
		}
	}
	return nil
}

// restrict adds flags to a mount, and keeps those that it has.
func restrict(path string, flags uintptr) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return err
	}
	const kept = unix.ST_RDONLY | unix.ST_NOSUID | unix.ST_NODEV | unix.ST_NOEXEC // These have the same values as their MS_ flags.
	return unix.Mount("", path, "", unix.MS_REMOUNT|unix.MS_BIND|flags|uintptr(stat.Flags&kept), "")
}

// pathOf returns a path that leads to an open file, wherever that has been moved.
func pathOf(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }
