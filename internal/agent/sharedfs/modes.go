package sharedfs

import (
	"context"

	"golang.org/x/sys/unix"
)

// createdAttribute is the extended attribute that tells a file or folder which a task has made from one of the operator's.
const createdAttribute = "user.candor.created"

// shownMode is a mode that a task has asked for. Tasks see it for as long as nobody else changes the real mode.
type shownMode struct{ real, shown uint32 }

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

// widestMode is the most that an entry of a folder is given. It is open to those to whom the folder is.
func widestMode(folderMode uint32) uint32 {
	mode := folderMode&0o777 | 0o700
	if folderMode&unix.S_ISVTX != 0 { // In such a folder, users cannot change each other's files.
		mode &^= 0o022
	}
	return mode
}

// realMode is the mode on the node of an entry that a task has made. The asked mode includes the entry's type.
// The owner keeps all rights, because the helper has only the owner's on a server that squashes root.
func realMode(widest, asked uint32) uint32 {
	mode := widest & asked & 0o777
	if asked&unix.S_IFMT == unix.S_IFDIR {
		return mode | 0o700
	}
	return withExecute(mode|0o600, asked)
}

// withExecute lets all who can read a file execute it, or nobody, as the asked mode says for the owner.
func withExecute(mode, asked uint32) uint32 {
	mode &= 0o666
	if asked&unix.S_IXUSR != 0 {
		mode |= (mode & 0o444) >> 2
	}
	return mode
}

// noteCreated remembers that a task has made an entry, and which rights it asked for the owner.
func (f *filesystem) noteCreated(fd int, stat *unix.Statx_t, asked uint32) {
	id := f.idOf(stat)
	f.modes.Remove(id) // Not all storage lets idOf tell a new file from a removed one.
	if shown := modeOf(stat)&0o077 | asked&0o700; shown != f.modeToShow(stat) {
		f.modes.Add(id, shownMode{real: modeOf(stat), shown: shown})
	}
	err := f.permitted(fd, func() error { return unix.Setxattr(pathOf(fd), createdAttribute, nil, 0) })
	if err != nil {
		f.created.Add(id, struct{}{})
	}
}

// wasCreated reports whether a task has made a file or folder.
func (f *filesystem) wasCreated(fd int, stat *unix.Statx_t) bool {
	if f.created.Contains(f.idOf(stat)) {
		return true
	}
	err := f.permitted(fd, func() error {
		_, err := unix.Getxattr(pathOf(fd), createdAttribute, nil)
		return err
	})
	return err == nil
}

// forgetCreated makes a file count as the operator's.
func (f *filesystem) forgetCreated(fd int, stat *unix.Statx_t) error {
	if f.created.Remove(f.idOf(stat)) {
		return nil
	}
	return f.permitted(fd, func() error { return unix.Removexattr(pathOf(fd), createdAttribute) })
}

// belongsToTasks reports whether a task has made a file or folder, or the task's user really owns it.
func (f *filesystem) belongsToTasks(fd int, stat *unix.Statx_t) bool {
	if typeOf(stat) != unix.S_IFREG && typeOf(stat) != unix.S_IFDIR {
		return false
	}
	isOwn := stat.Uid == f.user.UID && stat.Uid != 0
	return isOwn || f.wasCreated(fd, stat)
}

// chmod changes the mode that tasks see. The real mode follows only for what belongs to the tasks, and only as far
// as its folder is open. So no task can open the bucket to the node's users, or lock the owner out of a result.
func (n *node) chmod(ctx context.Context, fd int, stat *unix.Statx_t, asked uint32) error {
	mode := modeOf(stat)
	if n.belongsToTasks(fd, stat) {
		mode = realMode(n.widestModeHere(ctx)|mode, typeOf(stat)|asked)
		if typeOf(stat) == unix.S_IFDIR {
			mode |= modeOf(stat) & (unix.S_ISGID | unix.S_ISVTX)
		}
	}
	if err := n.setMode(fd, modeOf(stat), mode); err != nil {
		return err
	}
	n.modes.Add(n.idOf(stat), shownMode{real: mode, shown: asked & 0o777})
	return nil
}

// widestModeHere is widestMode for the folder that the node is in, or 0 if the mount has no such folder.
func (n *node) widestModeHere(ctx context.Context) (mode uint32) {
	_, parent := n.Parent()
	if parent == nil {
		return 0
	}
	_ = parent.Operations().(*node).withReal(ctx, func(_ int, stat *unix.Statx_t) error {
		mode = widestMode(modeOf(stat))
		return nil
	})
	return mode
}

func (f *filesystem) setMode(fd int, current, wanted uint32) error {
	if wanted == current {
		return nil
	}
	return f.permitted(fd, func() error { return unix.Chmod(pathOf(fd), wanted) })
}
