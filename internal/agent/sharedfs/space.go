package sharedfs

import (
	"context"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// A disk keeps its last blocks for root, so that the node goes on working when users have filled it.
// The helper must not take them for a task.

// nobody writes for the tasks that are root.
var nobody = User{UID: 65534, GID: 65534}

// asWriter calls an operation that takes space. Dropping a capability is not enough, because ext4 also admits root's id.
func (f *filesystem) asWriter(operation func() error) error {
	if f.user.UID == 0 {
		return actAs(nobody, operation)
	}
	return actAs(f.user, operation)
}

// checkRoom fails if only root's blocks are left. A new entry is made as the owner of its folder, who may be root.
func (f *filesystem) checkRoom(folder int) error {
	if !f.isLocal { // A file server decides for itself.
		return nil
	}
	var storage unix.Statfs_t
	if err := unix.Fstatfs(folder, &storage); err != nil {
		return err
	}
	if storage.Bavail == 0 && storage.Bfree > 0 {
		return unix.ENOSPC
	}
	return nil
}

func (f *file) Write(ctx context.Context, data []byte, offset int64) (written uint32, errno syscall.Errno) {
	err := f.filesystem.asWriter(func() error {
		written, errno = f.contents.Write(ctx, data, offset)
		return errorOf(errno)
	})
	return written, fs.ToErrno(err)
}

func (f *file) Allocate(ctx context.Context, offset, size uint64, mode uint32) syscall.Errno {
	return fs.ToErrno(f.filesystem.asWriter(func() error { return errorOf(f.contents.Allocate(ctx, offset, size, mode)) }))
}

// kernelCalls stands in for the server in the library's calls to the kernel.
type kernelCalls struct {
	*fuse.Server
	filesystem *filesystem
}

// RegisterBackingFd sets up passthrough. The kernel then writes to the file with the credentials of this call.
func (k *kernelCalls) RegisterBackingFd(backing *fuse.BackingMap) (id int32, errno syscall.Errno) {
	err := k.filesystem.asWriter(func() error {
		id, errno = k.Server.RegisterBackingFd(backing)
		return errorOf(errno)
	})
	return id, fs.ToErrno(err)
}

// withKernelCalls gives the server to kernelCalls. The library would otherwise use the server in their place.
type withKernelCalls struct {
	fuse.RawFileSystem
	calls *kernelCalls
}

func (w withKernelCalls) Init(server *fuse.Server) { w.calls.Server = server }
