package sharedfs

import (
	"context"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

var _ interface {
	fs.NodeGetattrer
	fs.NodeSetattrer
	fs.NodeAccesser
} = (*node)(nil)

// describe returns a file's attributes as tasks see them.
func (f *filesystem) describe(stat *unix.Statx_t) fuse.Attr {
	attr := fuse.Attr{
		Ino:     f.idOf(stat).Ino,
		Mode:    typeOf(stat) | f.modeToShow(stat),
		Owner:   fuse.Owner{Uid: f.user.UID, Gid: f.user.GID},
		Size:    stat.Size,
		Blocks:  stat.Blocks,
		Blksize: maxRequestBytes, // Programs size their buffers by it, and each write may cost a request.
		Nlink:   stat.Nlink,
	}
	attr.SetTimes(new(timeOf(stat.Atime)), new(timeOf(stat.Mtime)), new(timeOf(stat.Ctime)))
	return attr
}

// attributeTimeout is zero for a folder, because the kernel keeps a folder's name and so would not refresh it on use.
func attributeTimeout(stat *unix.Statx_t) time.Duration {
	if typeOf(stat) == unix.S_IFDIR {
		return 0
	}
	return cacheTimeout
}

func (n *node) Getattr(ctx context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	return n.withReal(ctx, func(_ int, stat *unix.Statx_t) error {
		out.Attr = n.describe(stat)
		out.SetTimeout(attributeTimeout(stat))
		return nil
	})
}

// Access allows everything but to execute a file that is no program.
func (n *node) Access(ctx context.Context, mask uint32) syscall.Errno {
	return n.withReal(ctx, func(_ int, stat *unix.Statx_t) error {
		asksToExecute := mask&unix.X_OK != 0 && typeOf(stat) != unix.S_IFDIR
		if asksToExecute && n.modeToShow(stat)&0o111 == 0 {
			return unix.EACCES
		}
		return nil
	})
}

// Setattr accepts a change of owner and ignores it, as gcsfuse does.
func (n *node) Setattr(ctx context.Context, _ fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	return n.withReal(ctx, func(fd int, stat *unix.Statx_t) error {
		if size, ok := in.GetSize(); ok {
			if err := n.truncate(fd, stat, size); err != nil {
				return err
			}
		}
		if mode, ok := in.GetMode(); ok {
			if err := n.chmod(ctx, fd, stat, mode); err != nil {
				return err
			}
		}
		if err := n.setTimes(fd, in); err != nil {
			return err
		}
		changed, err := statOf(fd)
		if err != nil {
			return err
		}
		out.Attr = n.describe(changed)
		out.SetTimeout(attributeTimeout(changed))
		return nil
	})
}

func (f *filesystem) truncate(fd int, stat *unix.Statx_t, size uint64) error {
	if err := f.dropPrivileges(fd, stat); err != nil {
		return err
	}
	return f.permitted(fd, func() error { return unix.Truncate(pathOf(fd), int64(size)) })
}

func (f *filesystem) setTimes(fd int, in *fuse.SetAttrIn) error {
	if in.Valid&(fuse.FATTR_ATIME|fuse.FATTR_MTIME) == 0 {
		return nil
	}
	choose := func(isGiven, isNow uint32, seconds uint64, nanoseconds uint32) unix.Timespec {
		switch {
		case in.Valid&isNow != 0:
			return unix.Timespec{Nsec: unix.UTIME_NOW}
		case in.Valid&isGiven != 0:
			return unix.Timespec{Sec: int64(seconds), Nsec: int64(nanoseconds)}
		}
		return unix.Timespec{Nsec: unix.UTIME_OMIT}
	}
	times := []unix.Timespec{
		choose(fuse.FATTR_ATIME, fuse.FATTR_ATIME_NOW, in.Atime, in.Atimensec),
		choose(fuse.FATTR_MTIME, fuse.FATTR_MTIME_NOW, in.Mtime, in.Mtimensec),
	}
	return f.permitted(fd, func() error { return unix.UtimesNanoAt(unix.AT_FDCWD, pathOf(fd), times, 0) })
}
