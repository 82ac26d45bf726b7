package sharedfs

import (
	"context"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// createdAttribute is the extended attribute that tells a file which a task has made from one of the operator's.
const createdAttribute = "user.candor.created"

// shownMode is the result of a chmod. Tasks see it for as long as nobody else changes the real mode.
type shownMode struct{ real, shown uint32 }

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

// modeToShow leaves out the sticky bit, which the kernel would enforce, and the setuid and setgid bits.
func (f *filesystem) modeToShow(stat *unix.Statx_t) uint32 {
	if mode, ok := f.modes.Get(f.idOf(stat)); ok && mode.real == modeOf(stat) {
		return mode.shown
	}
	if typeOf(stat) == unix.S_IFDIR {
		return modeOf(stat)&0o777 | 0o700
	}
	return modeOf(stat)&0o777 | 0o600
}

// attributeTimeout is zero for a folder, because the kernel keeps a folder's name and so would not refresh it on use.
func attributeTimeout(stat *unix.Statx_t) time.Duration {
	if typeOf(stat) == unix.S_IFDIR {
		return 0
	}
	return cacheTimeout
}

// newFolderMode is the real mode of a folder that a task makes. It is open to those to whom its parent is.
func newFolderMode(parentMode uint32) uint32 {
	mode := parentMode&0o777 | 0o700
	if parentMode&unix.S_ISVTX != 0 { // In such a folder, users cannot change each other's files.
		mode &^= 0o022
	}
	return mode
}

// newFileMode is the real mode of a file that a task makes. Of the mode that the task asks for, only the right to execute counts.
func newFileMode(parentMode, asked uint32) uint32 {
	return withExecute(newFolderMode(parentMode), asked)
}

// withExecute lets all who can read a file execute it, or nobody, as the asked mode says for the owner.
func withExecute(mode, asked uint32) uint32 {
	mode &= 0o666
	if asked&unix.S_IXUSR != 0 {
		mode |= (mode & 0o444) >> 2
	}
	return mode
}

// markCreated notes that a task has made a file.
func (f *filesystem) markCreated(fd int, stat *unix.Statx_t) {
	err := f.permitted(fd, func() error { return unix.Fsetxattr(fd, createdAttribute, nil, 0) })
	if err != nil {
		f.created.Add(f.idOf(stat), struct{}{})
	}
}

// belongsToTasks reports whether a task has made a file, or the task's user really owns it.
func (f *filesystem) belongsToTasks(fd int, stat *unix.Statx_t) bool {
	isOwn := stat.Uid == f.user.UID && stat.Uid != 0
	if isOwn || f.created.Contains(f.idOf(stat)) {
		return true
	}
	err := f.permitted(fd, func() error {
		_, err := unix.Getxattr(pathOf(fd), createdAttribute, nil)
		return err
	})
	return err == nil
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
			if err := n.chmod(fd, stat, mode); err != nil {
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

// chmod changes the mode that tasks see. Of the real mode it changes only the right to execute, and only for a
// file of the tasks. So no task can open the folder to the node's users, or lock the operator out of a result.
func (f *filesystem) chmod(fd int, stat *unix.Statx_t, asked uint32) error {
	realMode := modeOf(stat)
	wanted := withExecute(realMode, asked)
	wouldChange := typeOf(stat) == unix.S_IFREG && wanted != realMode
	if wouldChange && f.belongsToTasks(fd, stat) {
		if err := f.permitted(fd, func() error { return unix.Chmod(pathOf(fd), wanted) }); err != nil {
			return err
		}
		realMode = wanted
	}
	f.modes.Add(f.idOf(stat), shownMode{real: realMode, shown: asked & 0o777})
	return nil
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
