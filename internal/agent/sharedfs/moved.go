package sharedfs

import (
	"context"
	"errors"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"golang.org/x/sys/unix"
)

// A task may be working in a folder when the node or another project moves it. The helper then finds
// the folder by its handle, which unlike a descriptor costs nothing to keep for every folder.

// errNameIsCached says that a folder has moved, and that the caller may have reached it by its old name.
var errNameIsCached = errors.New("the kernel may still use a folder's old name")

// warning is the news that a folder no longer has the name that it had at some time.
type warning struct {
	folder  fs.StableAttr
	namedAt time.Time
}

// handleOf returns a folder's handle, or nil. A handle is valid only on its own file system.
func (f *filesystem) handleOf(fd int, stat *unix.Statx_t) *unix.FileHandle {
	if deviceOf(stat) != f.rootDevice {
		return nil
	}
	handle, _, err := unix.NameToHandleAt(fd, "", unix.AT_EMPTY_PATH)
	if err != nil {
		return nil
	}
	return &handle
}

// follow opens the node's file even if it is, or lies within, a folder that has moved.
func (n *node) follow(ctx context.Context, depthLeft int) (int, *unix.Statx_t, error) {
	if n.IsRoot() {
		return n.identify(n.walk(nil))
	}
	fd, stat, err := n.followParent(ctx, depthLeft)
	if !isGone(err) || n.handle == nil {
		return fd, stat, err
	}
	if n.warnOnce(ctx) {
		return -1, nil, errNameIsCached
	}
	return n.identify(n.openByHandle())
}

// followParent opens the node's file by its name in its folder, wherever that folder is now.
func (n *node) followParent(ctx context.Context, depthLeft int) (int, *unix.Statx_t, error) {
	name, parent := n.Parent()
	if parent == nil || depthLeft == 0 {
		return -1, nil, unix.ENOENT
	}
	folder, _, err := parent.Operations().(*node).follow(ctx, depthLeft-1)
	if err != nil {
		return -1, nil, err
	}
	defer unix.Close(folder)
	return n.identify(n.openEntry(folder, name))
}

// warnOnce reports whether the caller must first be told that the folder is stale. The kernel then
// looks up the caller's path again, and so comes back only for one that starts in the folder.
func (n *node) warnOnce(ctx context.Context) bool {
	namedAt, _ := n.named.Get(n.StableAttr())
	if time.Since(namedAt) > 2*cacheTimeout { // The kernel starts its clock a little later.
		return false
	}
	news := warning{folder: n.StableAttr(), namedAt: namedAt}
	last, _ := n.warned.Get(threadOf(ctx))
	n.warned.Add(threadOf(ctx), news)
	return last != news
}

// repeatWarning follows a lookup that was answered with ESTALE. If the kernel knew the name, it takes
// any error to mean only that the name has changed, and asks again. That request must be warned too.
func (n *node) repeatWarning(ctx context.Context, name string) {
	if n.GetChild(name) != nil {
		n.RmChild(name)
		n.warned.Remove(threadOf(ctx))
	}
}

// openByHandle fails with ENOENT whatever the cause, such as that the helper lacks the right to use handles.
func (n *node) openByHandle() (int, error) {
	storage, err := n.reopen(n.root, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return -1, unix.ENOENT
	}
	defer unix.Close(storage)
	fd, err := unix.OpenByHandleAt(storage, *n.handle, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return -1, unix.ENOENT
	}
	return fd, nil
}
