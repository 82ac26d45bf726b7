package volumes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/shared/remove"
)

// View is the file system as one attempt's scripts see it. The zero View is the
// node's own.
type View struct {
	node    *Node
	folders []Folder
	files   map[string]string
	dir     string
	thread  *thread
	points  []*mountPoint

	closing  sync.Once
	closeErr error
}

// Folders returns the view's volumes, with each parent before the volumes within it.
func (v *View) Folders() []Folder { return slices.Clone(v.folders) }

// Do runs f in the view: a process that it starts, and a file that it opens, see
// the volumes. Goroutines that f starts do not. Calls run one at a time, so f
// should start a process and not wait for it. A child's Pdeathsig fires on Close.
func (v *View) Do(f func() error) error {
	if v.thread == nil {
		return f()
	}
	return v.thread.do(f)
}

// Close unmounts the volumes and removes the scratch folders.
func (v *View) Close() error {
	v.closing.Do(func() {
		if v.thread != nil {
			v.thread.stop()
		}
		for _, point := range slices.Backward(v.points) {
			point.release()
		}
		if v.dir != "" {
			v.closeErr = remove.TreeAndMounts(v.dir)
		}
	})
	return v.closeErr
}

// enter reserves the mount points, makes the view's namespace, and mounts everything in it.
func (v *View) enter() error {
	for i, f := range v.folders {
		point, err := reserve(f.MountPath, v.folders[:i])
		if err != nil {
			return fmt.Errorf("make the mount point %s: %w", f.MountPath, err)
		}
		v.points = append(v.points, point)
	}
	thread, err := newThread()
	if err != nil {
		return err
	}
	v.thread = thread
	return v.thread.do(v.mountAll)
}

// mountAll runs on the view's thread.
func (v *View) mountAll() error {
	// All sources are opened first, because one volume may be mounted over another's source.
	var sources []*source
	for _, f := range v.folders {
		s, err := openSource(f.Source)
		if err != nil {
			return fmt.Errorf("mount the volume at %s: %w", f.MountPath, err)
		}
		defer s.dir.Close()
		sources = append(sources, s)
	}
	// All shadows are made before any volume is mounted, because a shadow may cover a mount point.
	for _, dir := range v.foldersToShadow() {
		if err := shadow(dir); err != nil {
			return fmt.Errorf("make room for mount points in %s: %w", dir, err)
		}
	}
	for path, content := range v.files {
		if err := v.cover(path, content); err != nil {
			return fmt.Errorf("give the task its own %s: %w", path, err)
		}
	}
	for i, f := range v.folders {
		if err := sources[i].bind(f); err != nil {
			return fmt.Errorf("mount the volume at %s: %w", f.MountPath, err)
		}
	}
	return nil
}

// foldersToShadow lists the folders in which a mount point or a file is missing, outermost first.
func (v *View) foldersToShadow() []string {
	var dirs []string
	for _, point := range v.points {
		if point.shadow != "" {
			dirs = append(dirs, point.shadow)
		}
	}
	for path := range v.files {
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// cover mounts a read-only file with the given content at path. The file itself is kept where
// only the agent can change it, because programs that run as root, such as su, may trust it.
func (v *View) cover(path, content string) error {
	file, err := os.CreateTemp(v.dir, "file")
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return err
	}
	// If the file is missing, its folder has been shadowed, so creating it does not touch the node.
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
	}
	if err := unix.Mount(file.Name(), path, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return restrict(path, unix.MS_RDONLY)
}

// source is a folder held open, so that no link can be put in its place.
type source struct {
	dir    *os.File
	mounts []string // the folder and the mounts in it, relative to it
}

func openSource(path string) (*source, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
	if err != nil {
		return nil, err
	}
	dir, err := os.OpenFile(path, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if err := checkOpenedAt(dir, path); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	s := &source{dir: dir, mounts: []string{"."}}
	for _, m := range mounts {
		rel, _ := below(path, m.Mountpoint)
		s.mounts = append(s.mounts, rel)
	}
	return s, nil
}

// bind mounts the source at the volume's mount path, with the volume's options.
func (s *source) bind(f Folder) error {
	if err := os.MkdirAll(f.MountPath, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(pathOf(s.dir), f.MountPath, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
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
