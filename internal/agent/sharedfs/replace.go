package sharedfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// aclAttribute is the extended attribute that holds a file's ACL.
const aclAttribute = "system.posix_acl_access"

// regularFile is a regular file that is open with O_PATH.
type regularFile struct {
	fd   int
	stat *unix.Statx_t
}

// openRegular opens a name in a folder, if that is a regular file.
func (f *filesystem) openRegular(folder int, name string) (regularFile, bool) {
	fd, err := f.openEntry(folder, name)
	if err != nil {
		return regularFile{}, false
	}
	stat, err := statOf(fd)
	if err != nil || typeOf(stat) != unix.S_IFREG {
		_ = unix.Close(fd)
		return regularFile{}, false
	}
	return regularFile{fd, stat}, true
}

// prepareReplacement comes before a rename. If that puts a task's file in the place of another, the file gets
// the other's owner and mode. Programs such as sed -i would see to that, but they see neither as it really is.
func (f *filesystem) prepareReplacement(from int, name string, to int, newName string) error {
	old, ok := f.openRegular(to, newName)
	if !ok {
		return nil
	}
	defer unix.Close(old.fd)
	replacement, ok := f.openRegular(from, name)
	if !ok {
		return nil
	}
	defer unix.Close(replacement.fd)
	if !f.wasCreated(replacement.fd, replacement.stat) {
		return nil
	}

	err := f.copyOwner(old, replacement)
	if errors.Is(err, unix.EDQUOT) {
		return err
	}
	hasOwner := err == nil // A server that squashes root lets nobody give a file away.
	if hasOwner && !f.wasCreated(old.fd, old.stat) {
		return f.copyMode(old, replacement)
	}
	// The file stays the tasks', and is open to nobody to whom either of the two was closed.
	mode := modeOf(replacement.stat)
	return f.setMode(replacement.fd, mode, realMode(modeOf(old.stat), mode))
}

func (f *filesystem) copyOwner(from, to regularFile) error {
	if from.stat.Uid == to.stat.Uid && from.stat.Gid == to.stat.Gid {
		return nil
	}
	chown := func() error { return unix.Chown(pathOf(to.fd), int(from.stat.Uid), int(from.stat.Gid)) }
	err := actAs(User{}, chown)
	if isDenied(err) { // An owner may still choose among its own groups.
		return actAs(User{UID: to.stat.Uid, GID: from.stat.Gid}, chown)
	}
	return err
}

// copyMode makes a task's file the operator's, with another file's mode and ACL but no setuid or setgid bit.
func (f *filesystem) copyMode(from, to regularFile) error {
	if err := f.forgetCreated(to.fd, to.stat); err != nil {
		return err
	}
	if err := f.copyACL(from, to); err != nil {
		return err
	}
	mode := modeOf(from.stat) & 0o777
	isProgram := f.modeToShow(to.stat)&unix.S_IXUSR != 0
	if isProgram && mode&unix.S_IXUSR == 0 { // The task may be about to run it.
		f.modes.Add(f.idOf(to.stat), shownMode{real: mode, shown: mode | 0o700})
	}
	return f.setMode(to.fd, modeOf(to.stat), mode)
}

// copyACL goes with a copy of the mode, whose bits for the group mean something else in a file with an ACL.
func (f *filesystem) copyACL(from, to regularFile) error {
	size, _ := unix.Getxattr(pathOf(from.fd), aclAttribute, nil)
	if size <= 0 {
		_ = f.permitted(to.fd, func() error { return unix.Removexattr(pathOf(to.fd), aclAttribute) }) // It seldom has one.
		return nil
	}
	acl := make([]byte, size)
	size, err := unix.Getxattr(pathOf(from.fd), aclAttribute, acl)
	if err != nil {
		return err
	}
	return f.permitted(to.fd, func() error { return unix.Setxattr(pathOf(to.fd), aclAttribute, acl[:size], 0) })
}
