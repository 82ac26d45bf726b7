package sharedfs

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// maxDepth is the most folders that a file may lie within.
	maxDepth = 2048
	// lookupsPerRetry allows for a few links. The kernel looks up a name twice if it has a new file.
	lookupsPerRetry = 8
)

// node is a file, folder or link of a mount. Its exported methods answer the kernel's requests.
//
// The helper is root, and tasks change the folder while it works. So it never lets the kernel
// resolve a path in the folder: it opens one name at a time, follows no link, and then acts on
// the descriptor.
type node struct {
	fs.Inode
	*filesystem
}

var _ interface {
	fs.NodeLookuper
	fs.NodeReadlinker
	fs.NodeStatfser
	fs.NodeOpendirHandler
} = (*node)(nil)

// withReal calls use with a descriptor of the real file that the node stands for.
func (n *node) withReal(ctx context.Context, use func(fd int, stat *unix.Statx_t) error) syscall.Errno {
	fd, err := n.locate()
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return n.stale(ctx)
	}
	if err != nil {
		return fs.ToErrno(err)
	}
	defer unix.Close(fd)
	stat, err := statOf(fd)
	if err != nil {
		return fs.ToErrno(err)
	}
	if n.idOf(stat) != n.StableAttr() {
		return n.stale(ctx)
	}
	return fs.ToErrno(use(fd, stat))
}

// stale is the answer for a file that has been removed or replaced since the kernel looked it up.
// The kernel then looks up the path again and repeats the call, but only once.
func (n *node) stale(ctx context.Context) syscall.Errno {
	n.retrying.Add(threadOf(ctx), lookupsPerRetry)
	return unix.ESTALE
}

// countRetry reports whether a lookup may be part of a call that the kernel repeats, and counts it if so.
func (f *filesystem) countRetry(ctx context.Context) bool {
	left, _ := f.retrying.Get(threadOf(ctx))
	if left == 0 {
		return false
	}
	f.retrying.Add(threadOf(ctx), left-1)
	return true
}

func threadOf(ctx context.Context) uint32 {
	caller, ok := fuse.FromContext(ctx)
	if !ok {
		return 0
	}
	return caller.Pid
}

// locate opens the node's file if that is in use, and otherwise whatever has the node's path now.
func (n *node) locate() (int, error) {
	if fd, ok := n.duplicateOpen(n.StableAttr()); ok {
		return fd, nil
	}
	var names []string
	for at := n.EmbeddedInode(); !at.IsRoot(); {
		name, parent := at.Parent()
		if parent == nil || len(names) == maxDepth {
			return -1, unix.ENOENT
		}
		names = append(names, name)
		at = parent
	}
	fd, err := unix.Dup(n.root)
	if err != nil {
		return -1, err
	}
	for _, name := range slices.Backward(names) {
		child, err := n.openEntry(fd, name)
		_ = unix.Close(fd)
		if err != nil {
			return -1, err
		}
		fd = child
	}
	return fd, nil
}

// openEntry returns an O_PATH descriptor for one name in a folder. For a link, it is the link's own.
func (f *filesystem) openEntry(folder int, name string) (fd int, err error) {
	err = f.permitted(folder, func() error {
		// Only O_DIRECTORY makes the kernel mount what an automounter keeps at a name.
		fd, err = unix.Openat(folder, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_DIRECTORY, 0)
		if errors.Is(err, unix.ENOTDIR) {
			fd, err = unix.Openat(folder, name, unix.O_PATH|unix.O_NOFOLLOW, 0)
		}
		return err
	})
	return fd, err
}

// reopen opens for reading or writing the file that an O_PATH descriptor leads to.
func (f *filesystem) reopen(located, flags int) (fd int, err error) {
	err = f.permitted(located, func() error {
		fd, err = unix.Open(pathOf(located), flags, 0)
		return err
	})
	return fd, err
}

func (n *node) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (child *fs.Inode, errno syscall.Errno) {
	errno = n.withReal(ctx, func(folder int, _ *unix.Statx_t) (err error) {
		child, err = n.findChild(ctx, folder, name, out)
		return err
	})
	return child, errno
}

// findChild returns the node for a name in the folder, and describes it to the kernel.
func (n *node) findChild(ctx context.Context, folder int, name string, out *fuse.EntryOut) (*fs.Inode, error) {
	fd, err := n.openEntry(folder, name)
	if err != nil {
		return nil, err
	}
	stat, err := statOf(fd)
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	isRetry := false
	if typeOf(stat) != unix.S_IFDIR {
		isRetry = n.countRetry(ctx)
	}
	if isRetry {
		// The file is kept within reach, so that the caller's last try works even if it is replaced again.
		closeFile := n.keepOpen(n.idOf(stat), os.NewFile(uintptr(fd), name))
		time.AfterFunc(cacheTimeout, func() { _ = closeFile() })
	} else {
		_ = unix.Close(fd)
	}
	return n.newChild(ctx, stat, out), nil
}

func (n *node) newChild(ctx context.Context, stat *unix.Statx_t, out *fuse.EntryOut) *fs.Inode {
	out.Attr = n.describe(stat)
	out.SetAttrTimeout(attributeTimeout(stat))
	if typeOf(stat) == unix.S_IFDIR {
		out.SetEntryTimeout(cacheTimeout)
	}
	return n.NewInode(ctx, &node{filesystem: n.filesystem}, n.idOf(stat))
}

func (n *node) Readlink(ctx context.Context) (target []byte, errno syscall.Errno) {
	errno = n.withReal(ctx, func(fd int, _ *unix.Statx_t) error {
		buffer := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(fd, "", buffer)
		if err != nil {
			return err
		}
		target = buffer[:size]
		return nil
	})
	return target, errno
}

func (n *node) Statfs(ctx context.Context, out *fuse.StatfsOut) syscall.Errno {
	return n.withReal(ctx, func(fd int, _ *unix.Statx_t) error {
		var storage syscall.Statfs_t
		err := syscall.Fstatfs(fd, &storage)
		out.FromStatfsT(&storage)
		return err
	})
}

// listing is the part of the library's open folder that tasks may use. The rest would pass on any ioctl with root's rights.
type listing interface {
	fs.FileReaddirenter
	fs.FileSeekdirer
	fs.FileFsyncdirer
	fs.FileReleasedirer
}

func (n *node) OpendirHandle(ctx context.Context, _ uint32) (handle fs.FileHandle, flags uint32, errno syscall.Errno) {
	errno = n.withReal(ctx, func(located int, _ *unix.Statx_t) error {
		fd, err := n.reopen(located, unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		stream, errno := fs.NewLoopbackDirStreamFd(fd)
		if errno != fs.OK {
			return errno
		}
		handle = struct{ listing }{stream.(listing)}
		return nil
	})
	return handle, 0, errno
}
