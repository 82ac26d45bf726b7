package volumes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/sandbox"
	"github.com/candor-batch/candor/internal/shared/remove"
)

// View is the file system as one attempt's scripts see it. The zero View is the
// node's own.
type View struct {
	node    *Node
	folders []Folder
	files   map[string]string
	dir     string
	sandbox *sandbox.Sandbox // nil if the volumes lie on the node's own files
	thread  *sandbox.Thread  // nil while the view has no mounts of its own
	points  []*mountPoint
	note    func(string) // as in Request

	serverMounts []serverMount

	closing  sync.Once
	closeErr error
}

// Folders returns the view's volumes, with each parent before the volumes within it.
func (v *View) Folders() []Folder { return slices.Clone(v.folders) }

// Dir returns the node's folder that holds the view's scratch folders, or "". It must not overlap with Pin.
func (v *View) Dir() string { return v.dir }

// Do runs f in the view: a process that it starts, and a file that it opens, see
// the volumes. Goroutines that f starts do not. Other calls may have to wait, so f
// should start a process and not wait for it. A child's Pdeathsig fires on Close.
func (v *View) Do(f func() error) error {
	if v.thread == nil {
		return v.around(f)
	}
	return v.thread.Do(f)
}

// around runs f where it sees all that the view has but its volumes and files.
func (v *View) around(f func() error) error {
	if v.sandbox == nil {
		return f()
	}
	return v.sandbox.Do(f)
}

// Close unmounts the volumes and removes the scratch folders. See ErrNotSaved.
func (v *View) Close() error {
	v.closing.Do(func() {
		if v.thread != nil {
			v.thread.Stop()
		}
		for _, point := range slices.Backward(v.points) {
			v.release(point)
		}
		if v.dir != "" {
			v.closeErr = remove.TreeAndMounts(v.dir)
			v.node.buckets.release(v.dir)
			v.closeErr = errors.Join(v.closeErr, v.awaitServerMounts())
		}
	})
	return v.closeErr
}

// release gives up a mount point where its path has the meaning that it had for reserve.
func (v *View) release(point *mountPoint) {
	if point.isInVolume {
		point.release()
		return
	}
	_ = v.around(func() error { // The sandbox outlives the view.
		point.release()
		return nil
	})
}

// enter makes the view's namespace, reserves the mount points, and mounts everything.
func (v *View) enter() error {
	if err := v.startThread(); err != nil {
		return err
	}
	for i, f := range v.folders {
		if err := v.reserve(f.MountPath, v.folders[:i]); err != nil {
			return fmt.Errorf("make the mount point %s: %w", f.MountPath, err)
		}
	}
	// All sources are opened first, because one volume may be mounted over another's source.
	files := map[string]*source{}
	for path, content := range v.files {
		s, err := v.writeSource(content)
		if err != nil {
			return fmt.Errorf("give the task its own %s: %w", path, err)
		}
		defer s.file.Close()
		files[path] = s
	}
	var folders []*source
	for _, f := range v.folders {
		s, err := v.openSource(f.Source, unix.O_DIRECTORY)
		if err != nil {
			return fmt.Errorf("mount the volume at %s: %w", f.MountPath, err)
		}
		defer s.file.Close()
		folders = append(folders, s)
	}
	return v.thread.Do(func() error { return v.mountAll(files, folders) })
}

// startThread gives the view a mount namespace of its own, unless it has one.
func (v *View) startThread() (err error) {
	switch {
	case v.thread != nil:
	case v.sandbox != nil:
		v.thread, err = v.sandbox.Copy()
	default:
		v.thread, err = sandbox.NewThread()
	}
	return err
}

// reserve claims a mount point. One within an outer volume is made in that volume's folder
// on the node. Any other is made in the view, whose /tmp may not be the node's.
func (v *View) reserve(mountPath string, outer []Folder) error {
	_, isInVolume := Holding(outer, mountPath)
	claim := func() error {
		point, err := reserve(mountPath, outer)
		if err != nil {
			return err
		}
		point.isInVolume = isInVolume
		v.points = append(v.points, point)
		return nil
	}
	if isInVolume {
		return claim()
	}
	return v.thread.Do(claim)
}

// mountAll runs on the view's thread.
func (v *View) mountAll(files map[string]*source, folders []*source) error {
	// All shadows are made before any volume is mounted, because a shadow may cover a mount point.
	for _, dir := range v.foldersToShadow() {
		if err := shadow(dir); err != nil {
			return fmt.Errorf("make room for mount points in %s: %w", dir, err)
		}
	}
	for path, s := range files {
		if err := s.cover(path); err != nil {
			return fmt.Errorf("give the task its own %s: %w", path, err)
		}
	}
	for i, f := range v.folders {
		if err := folders[i].bind(f); err != nil {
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
