package sharedfs

import (
	"context"
	"errors"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// A task's locks are taken on the real file, so that they hold against other projects, admins' tasks and other nodes.
var _ interface {
	fs.FileGetlker
	fs.FileSetlker
	fs.FileSetlkwer
} = (*file)(nil)

// maxLockPause is the longest pause between two tries for a lock.
const maxLockPause = 50 * time.Millisecond

// unlockAll is the request that gives up all of an owner's record locks on a file.
var unlockAll = fuse.FileLock{Typ: unix.F_UNLCK, End: math.MaxInt64}

// lockTable holds the record locks of fcntl. Such a lock belongs to a task's process, but the helper
// is one process for all of them. So it opens the file once more for each owner, and locks that open file.
type lockTable struct {
	mu    sync.Mutex
	files map[lockKey]*lockFile
}

type lockKey struct {
	file  fs.StableAttr
	owner uint64
}

type lockFile struct {
	real    *os.File
	through *file // by which the owner first locked
}

// fileFor returns the open file that holds an owner's locks.
func (t *lockTable) fileFor(f *file, owner uint64) (*os.File, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := lockKey{f.inode.StableAttr(), owner}
	if held := t.files[key]; held != nil {
		return held.real, nil
	}
	// The kernel has checked that the task's own access fits the lock.
	fd, err := f.filesystem.reopen(f.fd, unix.O_RDWR)
	if err != nil {
		fd, err = f.filesystem.reopen(f.fd, unix.O_RDONLY)
	}
	if err != nil {
		return nil, err
	}
	t.files[key] = &lockFile{real: os.NewFile(uintptr(fd), ""), through: f}
	return t.files[key].real, nil
}

// release gives up an owner's locks on a file.
func (t *lockTable) release(key lockKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if held := t.files[key]; held != nil {
		_ = held.real.Close()
		delete(t.files, key)
	}
}

// releaseThoseOf gives up the locks that belong to an open file and not to a process, when that file is closed.
func (t *lockTable) releaseThoseOf(f *file) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, held := range t.files {
		if held.through == f {
			_ = held.real.Close()
			delete(t.files, key)
		}
	}
}

// unlockOnClose makes a process lose its record locks when it closes the file, as POSIX says.
// The kernel names the owner in its flush request, which the library does not pass on.
type unlockOnClose struct{ fuse.RawFileSystem }

func (u unlockOnClose) Flush(cancel <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	status := u.RawFileSystem.Flush(cancel, in)
	u.SetLk(cancel, &fuse.LkIn{InHeader: in.InHeader, Fh: in.Fh, Owner: in.LockOwner, Lk: unlockAll})
	return status
}

func (f *file) Getlk(_ context.Context, owner uint64, lock *fuse.FileLock, _ uint32, out *fuse.FileLock) syscall.Errno {
	var record syscall.Flock_t
	lock.ToFlockT(&record)
	if err := f.controlRecord(owner, unix.F_OFD_GETLK, &record); err != nil {
		return fs.ToErrno(err)
	}
	record.Pid = max(record.Pid, 0) // It is -1 for the lock of an open file.
	out.FromFlockT(&record)
	return fs.OK
}

func (f *file) Setlk(_ context.Context, owner uint64, lock *fuse.FileLock, flags uint32) syscall.Errno {
	var err error
	if flags&fuse.FUSE_LK_FLOCK != 0 {
		err = f.lockWhole(lock.Typ)
	} else {
		err = f.lockRecord(owner, lock)
	}
	if err == nil && lock.Typ != unix.F_UNLCK {
		_ = f.inode.NotifyContent(0, 0) // The lock's last holder may have changed what the kernel has cached.
	}
	return fs.ToErrno(err)
}

// Setlkw polls for the lock. A blocking call could not be interrupted, and the task could then not be killed.
func (f *file) Setlkw(ctx context.Context, owner uint64, lock *fuse.FileLock, flags uint32) syscall.Errno {
	for pause := time.Millisecond; ; pause = min(2*pause, maxLockPause) {
		errno := f.Setlk(ctx, owner, lock, flags)
		if !errors.Is(errno, unix.EAGAIN) {
			return errno
		}
		select {
		case <-ctx.Done():
			return unix.EINTR
		case <-time.After(pause):
		}
	}
}

func (f *file) lockWhole(kind uint32) error {
	f.hasFlock.Store(true)
	switch kind {
	case unix.F_RDLCK:
		return unix.Flock(f.fd, unix.LOCK_SH|unix.LOCK_NB)
	case unix.F_WRLCK:
		return unix.Flock(f.fd, unix.LOCK_EX|unix.LOCK_NB)
	}
	return unix.Flock(f.fd, unix.LOCK_UN)
}

func (f *file) lockRecord(owner uint64, lock *fuse.FileLock) error {
	if *lock == unlockAll {
		f.filesystem.locks.release(lockKey{f.inode.StableAttr(), owner})
		return nil
	}
	var record syscall.Flock_t
	lock.ToFlockT(&record)
	return f.controlRecord(owner, unix.F_OFD_SETLK, &record)
}

// controlRecord calls fcntl on the open file that holds an owner's locks.
func (f *file) controlRecord(owner uint64, command int, record *syscall.Flock_t) error {
	realFile, err := f.filesystem.locks.fileFor(f, owner)
	if err != nil {
		return err
	}
	raw, err := realFile.SyscallConn()
	if err != nil {
		return unix.EBADF
	}
	var lockErr error
	if err := raw.Control(func(fd uintptr) { lockErr = syscall.FcntlFlock(fd, command, record) }); err != nil {
		return unix.EBADF // Another thread of the owner has closed the file.
	}
	return lockErr
}
