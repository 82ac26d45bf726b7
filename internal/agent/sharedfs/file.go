package sharedfs

import (
	"context"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"golang.org/x/sys/unix"
)

// contents is the part of the library's open file that tasks may use as it is.
// The rest would pass on any ioctl or change of owner with root's rights.
type contents interface {
	fs.FileReader
	fs.FileWriter
	fs.FileFlusher
	fs.FileFsyncer
	fs.FileLseeker
	fs.FileAllocater
}

// file is a file that a task has opened.
type file struct {
	contents
	filesystem *filesystem
	inode      *fs.Inode
	fd         int
	closeReal  func() error
	hasFlock   atomic.Bool
}

var (
	_ fs.NodeOpener          = (*node)(nil)
	_ fs.FilePassthroughFder = (*file)(nil)
	_ fs.FileReleaser        = (*file)(nil)
)

func (n *node) Open(ctx context.Context, flags uint32) (handle fs.FileHandle, replyFlags uint32, errno syscall.Errno) {
	errno = n.withReal(ctx, func(located int, stat *unix.Statx_t) error {
		if flags&unix.O_ACCMODE != unix.O_RDONLY {
			if err := n.dropPrivileges(located, stat); err != nil {
				return err
			}
		}
		fd, err := n.reopen(located, realFlags(flags))
		if err != nil {
			return err
		}
		handle = n.newFile(n.EmbeddedInode(), fd)
		return nil
	})
	return handle, 0, errno
}

// realFlags returns the flags with which the helper opens a file for a task. The kernel sees to the others.
func realFlags(asked uint32) int {
	flags := int(asked) & (unix.O_ACCMODE | unix.O_SYNC)
	// O_APPEND keeps the lines of several projects from overwriting each other. A file that is also open for
	// reading cannot have it, because the task may map that, and the kernel then writes each page back to its place.
	if asked&unix.O_ACCMODE == unix.O_WRONLY {
		flags |= int(asked) & unix.O_APPEND
	}
	return flags
}

func (f *filesystem) newFile(inode *fs.Inode, fd int) *file {
	realFile := os.NewFile(uintptr(fd), "")
	return &file{
		contents:   fs.NewLoopbackFileFromOS(realFile),
		filesystem: f,
		inode:      inode,
		fd:         fd,
		closeReal:  f.keepOpen(inode.StableAttr(), realFile),
	}
}

// PassthroughFd lets Linux 6.9 and later read and write the real file without the helper.
// The kernel opens the file again with other credentials for that, which a file server may refuse.
func (f *file) PassthroughFd() (fd int, ok bool) { return f.fd, isOnLocalStorage(f.fd) }

func (f *file) Release(context.Context) syscall.Errno {
	f.filesystem.locks.releaseThoseOf(f)
	if f.hasFlock.Load() {
		_ = unix.Flock(f.fd, unix.LOCK_UN) // Closing is not enough, as the kernel may keep the file for passthrough.
	}
	return fs.ToErrno(f.closeReal())
}
