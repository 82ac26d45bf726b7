package buckets

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// The extended attributes that hold ACLs, and the one by which nodes know what is not the operator's.
const (
	accessACL        = "system.posix_acl_access"
	defaultACL       = "system.posix_acl_default"
	createdAttribute = "user.candor.created"
)

// inheritedMode is the mode of a new folder, which is open to those to whom its parent is.
func inheritedMode(parent *folder) uint32 {
	mode := parent.stat.Mode&0o777 | 0o700
	if parent.stat.Mode&unix.S_ISVTX != 0 { // In such a folder, users cannot change each other's files.
		mode &^= 0o022
	}
	return mode
}

type rights struct{ uid, gid, mode uint32 }

// apply changes a file's owner and mode, as far as the server's user and the file system allow.
func (r rights) apply(file *os.File) error {
	err := unix.Fchown(fdOf(file), int(r.uid), int(r.gid))
	if errors.Is(err, unix.EDQUOT) {
		return err
	}
	if err != nil {
		_ = unix.Fchown(fdOf(file), -1, int(r.gid)) // A user may still choose among its own groups.
	}
	stat, err := statOf(file)
	if err != nil {
		return err
	}
	if stat.Gid != r.gid { // Another group gets no more than everyone does.
		r.mode &^= 0o070 &^ (r.mode << 3)
	}
	err = permitted(&stat, func() error { return unix.Fchmod(fdOf(file), r.mode) })
	if isDenied(err) || errors.Is(err, errors.ErrUnsupported) {
		return nil // CIFS and FAT have one mode for all files.
	}
	return err
}

// rightsAt are those that a task's file would get at a location. A file that replaces another gets that one's.
func rightsAt(at *location) rights {
	if at.holds(unix.S_IFREG) {
		return rights{uid: at.stat.Uid, gid: at.stat.Gid, mode: at.stat.Mode & 0o777}
	}
	parent := at.folder()
	return rights{uid: parent.stat.Uid, gid: parent.stat.Gid, mode: inheritedMode(parent) & 0o666}
}

// inheritRights gives a new file the rights at a location, with their ACL.
func inheritRights(file *os.File, at *location) error {
	parent := procPath(at.folder().file)
	if at.holds(unix.S_IFREG) {
		copyACL(parent+"/"+at.base, accessACL, file)
	} else {
		copyACL(parent+"/.", defaultACL, file)
		_ = unix.Fsetxattr(fdOf(file), createdAttribute, nil, 0) // It lets a task run chmod on the file.
	}
	return rightsAt(at).apply(file)
}

func copyACL(from, attribute string, to *os.File) {
	size, _ := unix.Lgetxattr(from, attribute, nil)
	acl := make([]byte, max(size, 0))
	size, err := unix.Lgetxattr(from, attribute, acl)
	if err != nil || size == 0 || size > len(acl) {
		_ = unix.Fremovexattr(fdOf(to), accessACL) // It may have one from the folder in which it was staged.
		return
	}
	_ = unix.Fsetxattr(fdOf(to), accessACL, acl[:size], 0)
}

// hasOwnRights reports whether a folder would pass to another user, or be open to more, if it were removed and made again.
func hasOwnRights(f, parent *folder) bool {
	hasOwnOwner := f.stat.Uid != parent.stat.Uid && int(f.stat.Uid) != os.Geteuid()
	isNarrower := inheritedMode(parent)&^f.stat.Mode&0o044 != 0
	return hasOwnOwner || isNarrower
}
