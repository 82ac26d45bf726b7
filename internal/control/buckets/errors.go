package buckets

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/store"
)

// Reason is the class of a refusal. It can be the target of errors.Is.
type Reason string

// The reasons for a refusal.
const (
	NoBucket           Reason = "no such bucket"
	NoObject           Reason = "no such object"
	NoUpload           Reason = "no such upload"
	Forbidden          Reason = "forbidden"
	Invalid            Reason = "invalid"
	BadHash            Reason = "hash does not match"
	Conflict           Reason = "name is taken" // by a folder, or by a file where a folder is needed
	PreconditionFailed Reason = "precondition failed"
	NotModified        Reason = "not modified" // A NotMatch condition has failed.
	OverQuota          Reason = "over maxStorageGib"
	DiskFull           Reason = "disk is full"
	TooManyUploads     Reason = "too many uploads"
	Busy               Reason = "busy" // The same call may work if it is repeated.
)

func (r Reason) Error() string { return string(r) }

func (r Reason) errorf(format string, args ...any) error {
	return &Error{Reason: r, Message: fmt.Sprintf(format, args...)}
}

// Error is a refusal whose message is meant for the caller. It names no path of the server's.
type Error struct {
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return e.Message }

// Is matches an Error against its Reason.
func (e *Error) Is(target error) bool { return target == e.Reason }

// refusal puts those errors of a file system into words that the caller can act on.
func (b *Bucket) refusal(name string, err error) error {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.ENOSPC, unix.EDQUOT:
		return DiskFull.errorf("the disk of the bucket %s has no room for %q: %v", b.name, name, errno)
	case unix.EACCES, unix.EPERM, unix.EROFS:
		return Forbidden.errorf("the server may not do this to %q in the folder of the bucket %s: %v", name, b.name, errno)
	case unix.ENAMETOOLONG, unix.EILSEQ, unix.EFBIG:
		return Invalid.errorf("the folder of the bucket %s cannot hold %q: %v", b.name, name, errno)
	}
	return err
}

// afterEffect is for an error that comes once an object has been written. A full disk is
// otherwise a final refusal, which would tell the client that nothing has changed.
func afterEffect(err error) error {
	if store.IsDiskFull(err) || errors.Is(err, DiskFull) {
		return Busy.errorf("the object is written, but a full disk keeps the server from recording that; try again")
	}
	return err
}

func (b *Bucket) noObject(name string) error {
	return NoObject.errorf("No such object: %s/%s", b.name, name)
}
