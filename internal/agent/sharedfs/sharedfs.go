// Package sharedfs shows a folder of the node to a task as a bucket: the task's user seems to
// own every file, and can read and write all of them, whoever their real owner is. It is internal
// to Candor.
//
// Nothing simpler does that. An ACL changes the mode of the operator's files, and an id-mapped
// mount maps one owner only and does not work on NFS. So the folder is mounted again through
// FUSE, once for each user and each part that is in use, and a helper process answers for all such mounts with root's rights.
// The supervisor cannot answer itself, because it would deadlock when it forks a task whose
// program or working folder is in the mount.
//
//	sharedfs.RunHelper() // first in main
//
//	mounter, err := sharedfs.NewMounter(dir)
//	defer mounter.Close()
//	point, err := mounter.Mount(holder, sharedfs.Folder{Path: path}, user)
//	defer mounter.Release(holder)
//
// A mount checks no permission, so whoever can reach its path has all of it. Tasks get a bind of it.
package sharedfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/shared/remove"
)

// idleTimeout is how long an unused mount is kept, so that a run of short tasks shares one.
const idleTimeout = 5 * time.Second

// User is a user and a group, by their ids.
type User struct{ UID, GID uint32 }

// Folder is a folder of the node to mount.
type Folder struct {
	// Path is a folder whose path no task can redirect.
	Path string
	// Part, if set, is the folder within Path that the mount shows. It is a clean, relative path without links.
	Part string
	// Alias, if set, is another path that leads to Path, and that absolute links may use.
	Alias string
}

// open returns an O_PATH descriptor for the folder to show.
func (f Folder) open(user User) (*os.File, error) {
	outer, err := os.OpenFile(f.Path, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil || f.Part == "" {
		return outer, err
	}
	defer outer.Close()
	path := filepath.Join(f.Path, f.Part)
	whole := &filesystem{root: int(outer.Fd()), user: user}
	fd, err := whole.walk(strings.Split(f.Part, "/"))
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Mounter makes and removes the mounts of one supervisor. It is safe for concurrent use.
type Mounter struct {
	dir         string
	idleTimeout time.Duration

	mu     sync.Mutex
	helper *helper // nil while nothing is mounted
	mounts map[mountKey]*mount
	held   map[string][]*mount // by holder
}

// mountKey tells mounts apart. A folder that has been replaced, or a helper that has died, needs a new mount.
type mountKey struct {
	path          string
	device, inode uint64
	request       mountRequest
	helper        *helper
}

type mount struct {
	key     mountKey
	point   string
	holders int
	expiry  *time.Timer // nil until the mount is first idle
}

// NewMounter returns a Mounter that keeps its mount points in dir, and removes those that a dead
// one has left there. The folder exists only while something is mounted, and only root can enter it.
// The Mounter is usable even if there is an error.
func NewMounter(dir string) (*Mounter, error) {
	m := &Mounter{dir: dir, idleTimeout: idleTimeout, mounts: map[mountKey]*mount{}, held: map[string][]*mount{}}
	return m, remove.TreeAndMounts(dir)
}

// Probe says why this machine cannot have such mounts, or returns nil. It starts no process.
func (m *Mounter) Probe() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.stopIfUnused()
	point, device, err := m.mountDevice(0)
	if err != nil {
		return err
	}
	return errors.Join(device.Close(), unmount(point))
}

// Mount returns the path of a mount that shows a folder as the user's. It lasts at least until
// the holder, which is any name, is released. The mount follows the folder if that is moved.
func (m *Mounter) Mount(holder string, folder Folder, user User) (string, error) {
	// These calls come before the lock, because they can hang on network storage.
	root, err := folder.open(user)
	if err != nil {
		return "", err
	}
	defer root.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(root.Fd()), &stat); err != nil {
		return "", fmt.Errorf("look at %s: %w", root.Name(), err)
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return "", &os.PathError{Op: "open", Path: root.Name(), Err: unix.ENOTDIR}
	}
	key := mountKey{path: root.Name(), device: stat.Dev, inode: stat.Ino, request: mountRequest{User: user}}
	if folder.Alias != "" {
		key.request.Alias = filepath.Join(folder.Alias, folder.Part)
	}
	if point, ok := m.reuse(holder, key); ok {
		return point, nil
	}
	var storage unix.Statfs_t
	if err := unix.Fstatfs(int(root.Fd()), &storage); err != nil {
		return "", fmt.Errorf("look at the file system of %s: %w", root.Name(), err)
	}
	const inherited = unix.ST_RDONLY | unix.ST_NOEXEC // These have the same values as their MS_ flags.
	return m.add(holder, key, root, uintptr(storage.Flags&inherited))
}

// reuse holds a mount that exists already.
func (m *Mounter) reuse(holder string, key mountKey) (point string, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.helper == nil || m.helper.hasExited() {
		return "", false
	}
	key.helper = m.helper
	existing := m.mounts[key]
	if existing == nil {
		return "", false
	}
	return m.hold(holder, existing), true
}

// add makes a mount and holds it.
func (m *Mounter) add(holder string, key mountKey, root *os.File, flags uintptr) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.stopIfUnused()
	if m.helper == nil || m.helper.hasExited() {
		started, err := startHelper()
		if err != nil {
			return "", fmt.Errorf("start the helper for buckets: %w", err)
		}
		m.helper = started
	}
	key.helper = m.helper
	if existing := m.mounts[key]; existing != nil { // Another task was quicker.
		return m.hold(holder, existing), nil
	}
	point, device, err := m.mountDevice(flags)
	if err != nil {
		return "", err
	}
	defer device.Close()
	if err := m.helper.serve(device, root, key.request); err != nil {
		return "", errors.Join(fmt.Errorf("reach the helper for buckets: %w", err), unmount(point))
	}
	m.mounts[key] = &mount{key: key, point: point}
	return m.hold(holder, m.mounts[key]), nil
}

func (m *Mounter) hold(holder string, held *mount) (point string) {
	held.holders++
	m.held[holder] = append(m.held[holder], held)
	return held.point
}

// mountDevice makes a FUSE mount. Whoever uses it waits until someone answers on the returned device.
func (m *Mounter) mountDevice(flags uintptr) (point string, device *os.File, err error) {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return "", nil, err
	}
	dir, err := filepath.EvalSymlinks(m.dir)
	if err != nil {
		return "", nil, err
	}
	// os.OpenFile would make the device non-blocking, for the helper too.
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", nil, fmt.Errorf("open /dev/fuse: %w", err)
	}
	device = os.NewFile(uintptr(fd), "/dev/fuse")
	point, err = os.MkdirTemp(dir, "")
	if err != nil {
		return "", nil, errors.Join(err, device.Close())
	}
	options := fmt.Sprintf("fd=%d,rootmode=%o,user_id=0,group_id=0,allow_other,max_read=%d", fd, unix.S_IFDIR, maxRequestBytes)
	if err := unix.Mount("bucket", point, "fuse.candor", flags|unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return "", nil, errors.Join(fmt.Errorf("mount a FUSE file system: %w", err), device.Close(), os.Remove(point))
	}
	return point, device, nil
}

// unmount also removes the mount point, which takes the mount out of every namespace that has copied it.
func unmount(point string) error { return remove.TreeAndMounts(point) }

// Release gives up all that a holder has mounted.
func (m *Mounter) Release(holder string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, held := range m.held[holder] {
		held.holders--
		if held.holders == 0 {
			m.beginIdling(held)
		}
	}
	delete(m.held, holder)
}

func (m *Mounter) beginIdling(idle *mount) {
	if idle.expiry != nil {
		idle.expiry.Stop()
	}
	idle.expiry = time.AfterFunc(m.idleTimeout, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if idle.holders == 0 && m.mounts[idle.key] == idle {
			m.drop(idle)
		}
	})
}

func (m *Mounter) drop(unused *mount) {
	_ = unmount(unused.point) // If this fails, stopIfUnused tries again, and so does the next NewMounter.
	delete(m.mounts, unused.key)
	m.stopIfUnused()
}

// stopIfUnused ends the helper and removes the Mounter's folder once nothing is mounted.
func (m *Mounter) stopIfUnused() {
	if len(m.mounts) > 0 {
		return
	}
	if m.helper != nil {
		m.helper.stop()
		m.helper = nil
	}
	_ = remove.TreeAndMounts(m.dir)
}

// Close removes all mounts, held or not, and ends the helper.
func (m *Mounter) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, each := range m.mounts {
		m.drop(each)
	}
}
