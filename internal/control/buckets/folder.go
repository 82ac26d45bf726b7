package buckets

import (
	"errors"
	"io"
	"os"
	"path"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// folder is an open folder of a bucket. Its methods take a single name and follow no link.
type folder struct {
	file *os.File
	path string // in the bucket, without links
	stat unix.Stat_t
}

// fileID tells a file from all others on this machine.
type fileID struct{ device, inode uint64 }

func idOf(stat *unix.Stat_t) fileID { return fileID{stat.Dev, stat.Ino} }

func typeOf(stat *unix.Stat_t) uint32 { return stat.Mode & unix.S_IFMT }

func fdOf(file *os.File) int { return int(file.Fd()) }

// procPath names an open file for the system calls that take no descriptor.
func procPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(fdOf(file)) }

// openRoot opens a mapping's folder. Its path had no links, so any that it has now may be a task's.
func openRoot(dir, path string) (*folder, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	var fd int
	open := func() (err error) {
		fd, err = unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // It needs Linux 5.6, and some sandboxes forbid it.
			fd, err = unix.Open(dir, flags, 0)
		}
		return err
	}
	err := uninterrupted(open)
	var owner unix.Stat_t
	if isDenied(err) && unix.Stat(dir, &owner) == nil {
		err = permitted(&owner, open)
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: dir, Err: err}
	}
	file, stat, err := fileOf(fd, dir)
	return &folder{file: file, path: path, stat: stat}, err
}

func fileOf(fd int, name string) (*os.File, unix.Stat_t, error) {
	file := os.NewFile(uintptr(fd), name)
	stat, err := statOf(file)
	if err != nil {
		_ = file.Close()
		return nil, stat, err
	}
	return file, stat, nil
}

func (f *folder) fd() int { return fdOf(f.file) }

func (f *folder) close() { _ = f.file.Close() }

// permitted calls an operation on the folder. An NFS server with root_squash denies root, so it then tries as the owner.
func (f *folder) permitted(operation func() error) error { return permitted(&f.stat, operation) }

func permitted(owner *unix.Stat_t, operation func() error) error {
	err := uninterrupted(operation)
	if !isDenied(err) || os.Geteuid() != 0 || owner.Uid == 0 {
		return err
	}
	runtime.LockOSThread() // These ids belong to one thread.
	defer runtime.UnlockOSThread()
	defer func() {
		_ = unix.Setfsuid(0) // Root can always switch back.
		_ = unix.Setfsgid(os.Getegid())
	}()
	if unix.Setfsgid(int(owner.Gid)) != nil || unix.Setfsuid(int(owner.Uid)) != nil {
		return err
	}
	return uninterrupted(operation)
}

// uninterrupted repeats a system call that one of Go's signals has cut short, as FUSE and CIFS allow.
func uninterrupted(operation func() error) error {
	for {
		if err := operation(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func isDenied(err error) bool { return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) }

// isGone reports whether a file or its folder has been removed.
func isGone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESTALE) }

func statOf(file *os.File) (stat unix.Stat_t, err error) {
	err = uninterrupted(func() error { return unix.Fstat(fdOf(file), &stat) })
	return stat, err
}

func (f *folder) lstat(name string) (stat unix.Stat_t, err error) {
	err = f.permitted(func() error { return unix.Fstatat(f.fd(), name, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	return stat, err
}

// refresh makes NFS ask its server about a file, whose attributes it would otherwise remember for up to a minute.
func (f *folder) refresh(name string) {
	var stat unix.Statx_t
	_ = f.permitted(func() error {
		return unix.Statx(f.fd(), name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, &stat)
	})
}

func (f *folder) open(name string, flags int, mode uint32) (*os.File, unix.Stat_t, error) {
	var fd int
	open := func() (err error) {
		fd, err = unix.Openat(f.fd(), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode)
		return err
	}
	err := f.permitted(open)
	if isDenied(err) {
		owner, _ := f.lstat(name)
		err = permitted(&owner, open)
	}
	if err != nil {
		return nil, unix.Stat_t{}, err
	}
	return fileOf(fd, name)
}

// openRegular opens a regular file. It looks before it opens, since opening a FIFO or a device can block or have effects.
func (f *folder) openRegular(name string, flags int) (*os.File, unix.Stat_t, error) {
	handle, stat, err := f.open(name, unix.O_PATH, 0)
	if err != nil {
		return nil, stat, err
	}
	defer handle.Close()
	if typeOf(&stat) != unix.S_IFREG {
		return nil, stat, unix.ENOENT
	}
	var fd int
	err = permitted(&stat, func() (err error) {
		fd, err = unix.Open(procPath(handle), flags|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, stat, err
	}
	return fileOf(fd, name)
}

func (f *folder) openFolder(name string) (*folder, error) {
	file, stat, err := f.open(name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &folder{file: file, path: path.Join(f.path, name), stat: stat}, nil
}

func (f *folder) readlink(name string) (string, error) {
	target := make([]byte, unix.PathMax)
	var n int
	err := f.permitted(func() (err error) {
		n, err = unix.Readlinkat(f.fd(), name, target)
		return err
	})
	return string(target[:max(n, 0)]), err
}

// makeFolder opens a folder, which it makes for this one's owner unless it is there.
func (f *folder) makeFolder(name string, mode uint32) (*folder, error) {
	err := f.permitted(func() error { return unix.Mkdirat(f.fd(), name, mode) })
	if errors.Is(err, unix.EEXIST) {
		return f.openFolder(name)
	}
	if err != nil {
		return nil, err
	}
	made, err := f.openFolder(name)
	if err != nil {
		return nil, err
	}
	// Whoever can write to f may have put another folder there meanwhile.
	hasOurOwner := int(made.stat.Uid) == os.Geteuid() || made.stat.Uid == f.stat.Uid
	if hasOurOwner && made.isEmpty() {
		err = rights{uid: f.stat.Uid, gid: f.stat.Gid, mode: mode | made.stat.Mode&unix.S_ISGID}.apply(made.file)
	}
	if err == nil {
		made.stat, err = statOf(made.file)
	}
	if err != nil {
		made.close()
		return nil, err
	}
	return made, nil
}

func (f *folder) unlink(name string) error {
	return f.permitted(func() error { return unix.Unlinkat(f.fd(), name, 0) })
}

func (f *folder) rmdir(name string) error {
	return f.permitted(func() error { return unix.Unlinkat(f.fd(), name, unix.AT_REMOVEDIR) })
}

// rename moves one of the folder's files. Unless it may replace another, it fails with EEXIST.
func (f *folder) rename(name string, to *folder, newName string, replace bool) error {
	return to.permitted(func() error {
		if !replace {
			err := unix.Renameat2(f.fd(), name, to.fd(), newName, unix.RENAME_NOREPLACE)
			if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOSYS) { // NFS lacks the flag.
				return err
			}
		}
		return unix.Renameat(f.fd(), name, to.fd(), newName)
	})
}

// link gives an open file a name in the folder.
func (f *folder) link(file *os.File, name string) error {
	return f.permitted(func() error { return unix.Linkat(unix.AT_FDCWD, procPath(file), f.fd(), name, unix.AT_SYMLINK_FOLLOW) })
}

func (f *folder) sync() error {
	err := f.file.Sync()
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) || isGone(err) {
		return nil // Some file systems sync no folders.
	}
	return err
}

// all reports whether every entry passes a test. It stops at the first that does not.
func (f *folder) all(test func(name string) (bool, error)) (bool, error) {
	if _, err := f.file.Seek(0, io.SeekStart); err != nil {
		return false, err
	}
	for {
		names, err := f.file.Readdirnames(64)
		if errors.Is(err, io.EOF) || isGone(err) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		for _, name := range names {
			if ok, err := test(name); !ok || err != nil {
				return false, err
			}
		}
	}
}

func (f *folder) isEmpty() bool {
	empty, _ := f.all(func(string) (bool, error) { return false, nil })
	return empty
}

// sharesMount reports whether a file can be renamed from one folder to the other.
func (f *folder) sharesMount(other *folder) bool {
	mountOf := func(f *folder) uint64 {
		var stat unix.Statx_t
		_ = unix.Statx(f.fd(), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &stat) // Before Linux 5.8 it stays 0.
		return stat.Mnt_id
	}
	return f.stat.Dev == other.stat.Dev && mountOf(f) == mountOf(other)
}
