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
	// handle leads to a folder wherever it is moved. It is nil for a file, and on storage that has no handles.
	handle *unix.FileHandle
}

var _ interface {
	fs.NodeLookuper
	fs.NodeStatfser
	fs.NodeOpendirHandler
} = (*node)(nil)

// withReal calls use with a descriptor of the real file that the node stands for.
func (n *node) withReal(ctx context.Context, use func(fd int, stat *unix.Statx_t) error) syscall.Errno {
	fd, stat, err := n.identify(n.locate())
	if isGone(err) {
		fd, stat, err = n.follow(ctx, maxDepth)
	}
	if isGone(err) || errors.Is(err, errNameIsCached) {
		return n.stale(ctx)
	}
	if err != nil {
		return fs.ToErrno(err)
	}
	defer unix.Close(fd)
	return fs.ToErrno(use(fd, stat))
}

// identify takes the result of opening a file, and passes it on only if that is the node's own file.
func (n *node) identify(fd int, err error) (int, *unix.Statx_t, error) {
	if err != nil {
		return -1, nil, err
	}
	stat, err := statOf(fd)
	if err == nil && n.idOf(stat) != n.StableAttr() {
		err = unix.ENOENT
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, nil, err
	}
	return fd, stat, nil
}

func isGone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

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
	slices.Reverse(names)
	return n.walk(names)
}

// walk returns an O_PATH descriptor for the entry to which some names lead from the root.
func (f *filesystem) walk(names []string) (int, error) {
	fd, err := unix.FcntlInt(uintptr(f.root), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	for _, name := range names {
		child, err := f.openEntry(fd, name)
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
	if isStaging(name) {
		return -1, unix.ENOENT
	}
	err = f.permitted(folder, func() error {
		const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC
		// Only O_DIRECTORY makes the kernel mount what an automounter keeps at a name.
		fd, err = unix.Openat(folder, name, flags|unix.O_DIRECTORY, 0)
		if errors.Is(err, unix.ENOTDIR) {
			fd, err = unix.Openat(folder, name, flags, 0)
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
	if errors.Is(errno, unix.ESTALE) {
		n.repeatWarning(ctx, name)
	}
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
	child := n.newChild(ctx, fd, stat, out)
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
	return child, nil
}

func (n *node) newChild(ctx context.Context, fd int, stat *unix.Statx_t, out *fuse.EntryOut) *fs.Inode {
	child := &node{filesystem: n.filesystem}
	out.Attr = n.describe(stat)
	out.SetAttrTimeout(attributeTimeout(stat))
	if typeOf(stat) == unix.S_IFDIR {
		out.SetEntryTimeout(cacheTimeout)
		n.named.Add(n.idOf(stat), time.Now())
		child.handle = n.handleOf(fd, stat)
	}
	return n.NewInode(ctx, child, n.idOf(stat))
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
		handle = withoutStaging{stream.(listing)}
		return nil
	})
	return handle, 0, errno
}
