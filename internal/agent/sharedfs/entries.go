package sharedfs

import (
	"context"
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// These requests add, remove and rename the entries of a folder. A new entry belongs to the folder's owner.
var _ interface {
	fs.NodeCreater
	fs.NodeMkdirer
	fs.NodeMknoder
	fs.NodeSymlinker
	fs.NodeLinker
	fs.NodeUnlinker
	fs.NodeRmdirer
	fs.NodeRenamer
} = (*node)(nil)

func (n *node) Create(ctx context.Context, name string, flags, mode uint32, out *fuse.EntryOut) (
	child *fs.Inode, handle fs.FileHandle, replyFlags uint32, errno syscall.Errno,
) {
	if isStaging(name) {
		return nil, nil, 0, unix.EPERM
	}
	errno = n.withReal(ctx, func(folder int, parent *unix.Statx_t) error {
		if err := n.checkRoom(folder); err != nil {
			return err
		}
		var fd int
		err := n.asOwner(parent, func() (err error) {
			fd, err = unix.Openat(folder, name, realFlags(flags)|unix.O_CREAT|unix.O_EXCL, realMode(widestMode(modeOf(parent)), mode))
			return err
		})
		if errors.Is(err, unix.EEXIST) && flags&unix.O_EXCL == 0 {
			return n.stale(ctx) // Someone else has just made the name, which could be a link or a device.
		}
		if err != nil {
			return err
		}
		stat, err := statOf(fd)
		if err != nil {
			_ = unix.Close(fd)
			return err
		}
		n.noteCreated(fd, stat, mode)
		child = n.newChild(ctx, fd, stat, out)
		handle = n.newFile(child, fd)
		return nil
	})
	return child, handle, 0, errno
}

// addEntry calls add as the folder's owner, and returns the node of the entry that it has made. asked is the
// type and mode that the task wants for the entry, or 0 for a link. add is given the mode to use on the node.
func (n *node) addEntry(ctx context.Context, name string, asked uint32, out *fuse.EntryOut, add func(folder int, mode uint32) error) (
	child *fs.Inode, errno syscall.Errno,
) {
	if isStaging(name) {
		return nil, unix.EPERM
	}
	errno = n.withReal(ctx, func(folder int, parent *unix.Statx_t) error {
		if err := n.checkRoom(folder); err != nil {
			return err
		}
		mode := realMode(widestMode(modeOf(parent)), asked)
		if err := n.asOwner(parent, func() error { return add(folder, mode) }); err != nil {
			return err
		}
		fd, err := n.openEntry(folder, name)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		stat, err := statOf(fd)
		if err != nil {
			return err
		}
		if asked != 0 {
			if typeOf(stat) != asked&unix.S_IFMT { // Someone else has replaced it already.
				return unix.EEXIST
			}
			n.noteCreated(fd, stat, asked)
		}
		child = n.newChild(ctx, fd, stat, out)
		return nil
	})
	return child, errno
}

func (n *node) Mkdir(ctx context.Context, name string, asked uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.addEntry(ctx, name, unix.S_IFDIR|asked, out, func(folder int, mode uint32) error {
		return unix.Mkdirat(folder, name, mode)
	})
}

// Mknod makes pipes, sockets and empty files, but no devices.
func (n *node) Mknod(ctx context.Context, name string, asked, _ uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	kind := asked & unix.S_IFMT
	if kind == unix.S_IFCHR || kind == unix.S_IFBLK {
		return nil, unix.EPERM
	}
	return n.addEntry(ctx, name, asked, out, func(folder int, mode uint32) error {
		return unix.Mknodat(folder, name, kind|mode, 0)
	})
}

func (n *node) Symlink(ctx context.Context, target, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.addEntry(ctx, name, 0, out, func(folder int, _ uint32) error { return unix.Symlinkat(target, folder, name) })
}

// Link gives no second name to a device or a setuid program, which would then outlast the operator's removal of it.
func (n *node) Link(ctx context.Context, target fs.InodeEmbedder, name string, out *fuse.EntryOut) (child *fs.Inode, errno syscall.Errno) {
	errno = target.(*node).withReal(ctx, func(fd int, stat *unix.Statx_t) error {
		isDevice := typeOf(stat) == unix.S_IFCHR || typeOf(stat) == unix.S_IFBLK
		if isDevice || isSetID(stat) {
			return unix.EPERM
		}
		var linkErrno syscall.Errno
		child, linkErrno = n.addEntry(ctx, name, 0, out, func(folder int, _ uint32) error {
			return unix.Linkat(unix.AT_FDCWD, pathOf(fd), folder, name, unix.AT_SYMLINK_FOLLOW)
		})
		return errorOf(linkErrno)
	})
	return child, errno
}

func (n *node) Unlink(ctx context.Context, name string) syscall.Errno {
	return n.removeEntry(ctx, name, 0)
}

func (n *node) Rmdir(ctx context.Context, name string) syscall.Errno {
	return n.removeEntry(ctx, name, unix.AT_REMOVEDIR)
}

func (n *node) removeEntry(ctx context.Context, name string, flags int) syscall.Errno {
	return n.withReal(ctx, func(folder int, _ *unix.Statx_t) error {
		return n.permitted(folder, func() error { return unix.Unlinkat(folder, name, flags) })
	})
}

func (n *node) Rename(ctx context.Context, name string, newParent fs.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	if flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 { // RENAME_WHITEOUT would make a device.
		return unix.EINVAL
	}
	if isStaging(newName) {
		return unix.EPERM
	}
	return n.withReal(ctx, func(from int, _ *unix.Statx_t) error {
		return errorOf(newParent.(*node).withReal(ctx, func(to int, target *unix.Statx_t) error {
			if flags == 0 {
				if err := n.prepareReplacement(from, name, to, newName); err != nil {
					return err
				}
			}
			rename := func() error { return unix.Renameat2(from, name, to, newName, uint(flags)) }
			err := n.asWriter(rename) // The folder may have to grow.
			if isDenied(err) {
				err = n.permitted(from, rename)
			}
			if isDenied(err) {
				err = n.asOwner(target, rename)
			}
			if isDenied(err) && newParent.EmbeddedInode() != n.EmbeddedInode() {
				return unix.EXDEV // No one user may change both folders. This answer makes mv copy and remove instead.
			}
			return err
		}))
	})
}

// errorOf is the reverse of fs.ToErrno.
func errorOf(errno syscall.Errno) error {
	if errno == fs.OK {
		return nil
	}
	return errno
}
