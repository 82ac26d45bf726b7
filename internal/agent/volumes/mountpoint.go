package volumes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// shadowed lists the folders in which a missing mount point is made with a shadow.
//
// A shadow is a tmpfs that covers the folder in the task's view alone. It leaves the node
// untouched, but whatever the task creates directly in that folder is lost when it ends.
// That suits only folders in which nobody keeps files. Elsewhere, as in /tmp, the mount
// point is a real folder, which exists for as long as any task uses it.
var shadowed = []string{"/", "/mnt", "/mnt/disks", "/media"}

// madeMark is the extended attribute that marks a real folder as made for a mount point.
// Its last user removes it, and that may be another task or even another agent.
const madeMark = "trusted.candor.mountpoint"

// mountPoint is one view's claim on a folder to mount on. At most one of shadow and held is set.
type mountPoint struct {
	// shadow is the folder to shadow, so that the mount point can be made in it.
	shadow string
	// held is the real folder, with a shared flock that keeps others from removing it.
	// Removing a mount point would unmount it from every other task's view.
	held *os.File
	// isInVolume says that the folder lies within another volume, and so was opened by the node's path.
	isInVolume bool
}

// reserve claims a mount point, which may lie within one of the outer volumes.
func reserve(mountPath string, outer []Folder) (*mountPoint, error) {
	volume, nested := Holding(outer, mountPath)
	if !nested {
		return reserveAt(mountPath, "/", "")
	}
	rel, _ := below(volume.MountPath, mountPath)
	if volume.origin != "" { // A FUSE mount takes no madeMark, and keeps a folder's lock to itself.
		point, err := reserveAt(filepath.Join(volume.origin, rel), volume.origin, volume.MountPath)
		if !errors.Is(err, os.ErrPermission) { // A server that squashes root leaves only the way through FUSE.
			return point, err
		}
	}
	return reserveAt(filepath.Join(volume.Source, rel), volume.Source, volume.MountPath)
}

// reserveAt claims the folder at a path that must stay within boundary. volumePath is the mountPath of the outer volume, or "".
func reserveAt(path, boundary, volumePath string) (*mountPoint, error) {
	nested := volumePath != ""
	const retries, pause = 50, 10 * time.Millisecond
	for try := 0; ; try++ {
		parent, missing, err := nearestExisting(path)
		if err != nil {
			return nil, err
		}
		if _, inside := below(boundary, parent); !inside {
			return nil, fmt.Errorf("a symlink leads out of the volume at %s", volumePath)
		}
		if len(missing) > 0 && !nested && needsShadow(parent) {
			return &mountPoint{shadow: parent}, nil
		}
		held, err := makeAndHold(parent, missing)
		if err == nil {
			return &mountPoint{held: held}, nil
		}
		isLocked := errors.Is(err, unix.EWOULDBLOCK)
		mayBeInRemoval := isLocked || errors.Is(err, os.ErrNotExist)
		switch {
		case mayBeInRemoval && try < retries:
			time.Sleep(pause)
		case isLocked:
			// An agent would have let go by now, so the lock is another program's and can be ignored.
			return &mountPoint{}, nil
		default:
			return nil, err
		}
	}
}

// needsShadow reports whether a mount point should not, or cannot, be a real folder in dir.
func needsShadow(dir string) bool {
	return slices.Contains(shadowed, dir) || errors.Is(unix.Access(dir, unix.W_OK), unix.EROFS)
}

// nearestExisting splits a path into its part that exists, without links, and the rest.
func nearestExisting(path string) (existing string, missing []string, err error) {
	for {
		existing, err = filepath.EvalSymlinks(path)
		if !errors.Is(err, os.ErrNotExist) {
			return existing, missing, err
		}
		missing = slices.Insert(missing, 0, filepath.Base(path))
		path = filepath.Dir(path)
	}
}

// makeAndHold creates the missing folders below path, and takes a shared lock on the innermost.
func makeAndHold(path string, missing []string) (*os.File, error) {
	for _, name := range missing {
		path = filepath.Join(path, name)
		err := os.Mkdir(path, 0o755)
		if errors.Is(err, os.ErrExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		_ = unix.Lsetxattr(path, madeMark, []byte("1"), 0) // If this fails, the empty folder is never removed.
	}
	return lock(path, unix.LOCK_SH)
}

// lock opens and locks a folder without waiting. It returns os.ErrNotExist if the folder was
// removed or replaced before it got the lock.
func lock(path string, how int) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), how|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errors.Join(err, dir.Close())
	}
	locked, _ := dir.Stat()
	if current, _ := os.Stat(path); !os.SameFile(locked, current) {
		return nil, errors.Join(os.ErrNotExist, dir.Close())
	}
	return dir, nil
}

// release gives up the claim, and removes the folders that were made for it unless another task uses them.
func (p *mountPoint) release() {
	if p.held == nil {
		return
	}
	unlock(p.held)
	path := p.held.Name()
	for {
		removed := removeIfUnused(path)
		if !removed {
			return
		}
		path = filepath.Dir(path)
	}
}

func removeIfUnused(path string) bool {
	if _, err := unix.Lgetxattr(path, madeMark, nil); err != nil {
		return false
	}
	dir, err := lock(path, unix.LOCK_EX)
	if err != nil {
		return false
	}
	defer unlock(dir)
	return unix.Rmdir(path) == nil
}

// unlock releases the lock and closes the folder. Closing alone would not do, because a child
// that is between fork and exec shares the open file, and with it the lock.
func unlock(dir *os.File) {
	_ = unix.Flock(int(dir.Fd()), unix.LOCK_UN)
	_ = dir.Close()
}
