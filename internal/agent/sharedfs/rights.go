package sharedfs

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

// permitted calls an operation on a file or folder as root. An NFS server with root_squash
// denies root, so it then tries as the owner of the file, and last as the task's user.
func (f *filesystem) permitted(fd int, operation func() error) error {
	err := operation()
	if !isDenied(err) {
		return err
	}
	stat, statErr := statOf(fd)
	if statErr != nil {
		return err
	}
	return f.asOwner(stat, operation)
}

// asOwner calls an operation as the owner of a file or folder, or else as the task's user.
func (f *filesystem) asOwner(stat *unix.Statx_t, operation func() error) error {
	err := actAs(User{UID: stat.Uid, GID: stat.Gid}, operation)
	if isDenied(err) {
		return actAs(f.user, operation)
	}
	return err
}

func isDenied(err error) bool { return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) }

// actAs calls an operation with a user's ids, which own what it creates and which a server sees.
// On local storage it keeps root's rights to files, but not the right to exceed a quota or to
// take reserved blocks. The system calls that it uses change one thread alone.
func actAs(user User, operation func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer func() {
		_ = unix.Setfsuid(0) // Root can always switch back.
		_ = unix.Setfsgid(0)
		_ = useCapabilitiesExcept(0)
	}()
	if err := unix.Setfsgid(int(user.GID)); err != nil {
		return err
	}
	if err := unix.Setfsuid(int(user.UID)); err != nil {
		return err
	}
	// The kernel suspends the rights to files when a thread takes a user's id.
	if err := useCapabilitiesExcept(1 << unix.CAP_SYS_RESOURCE); err != nil {
		return err
	}
	return operation()
}

// useCapabilitiesExcept gives the thread all of the process's capabilities but those in a mask.
func useCapabilitiesExcept(mask uint32) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	for i := range sets {
		sets[i].Effective = sets[i].Permitted
	}
	sets[0].Effective &^= mask
	return unix.Capset(&header, &sets[0])
}

// dropPrivileges takes the setuid and setgid bits and the capabilities from a program that a task is
// about to change. Linux does that on a user's write, but not on root's, and not on one through mmap.
func (f *filesystem) dropPrivileges(fd int, stat *unix.Statx_t) error {
	const capabilities = "security.capability"
	if _, err := unix.Getxattr(pathOf(fd), capabilities, nil); err == nil {
		if err := unix.Removexattr(pathOf(fd), capabilities); err != nil {
			return err
		}
	}
	if !isSetID(stat) {
		return nil
	}
	return f.permitted(fd, func() error { return unix.Chmod(pathOf(fd), modeOf(stat)&^(unix.S_ISUID|unix.S_ISGID)) })
}

// isSetID reports whether a file runs with the rights of its owner or group.
func isSetID(stat *unix.Statx_t) bool {
	const runsAsGroup = unix.S_ISGID | unix.S_IXGRP
	return stat.Mode&unix.S_ISUID != 0 || stat.Mode&runsAsGroup == runsAsGroup
}
