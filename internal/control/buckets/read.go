package buckets

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// smallFile is the size up to which a file is hashed at once, even for a download.
const smallFile = 16 << 20

// errChanged says that a file is no longer the version that was described.
var errChanged = errors.New("the file has changed")

// Stat describes an object. It has hashes unless its file is being written.
func (b *Bucket) Stat(ctx context.Context, name string, conditions Conditions) (o Object, err error) {
	for range maxLooks {
		o, err = b.existing(ctx, b.service.store, name, conditions)
		if err != nil {
			return o, err
		}
		o, err = b.hashed(ctx, o)
		if !errors.Is(err, errChanged) {
			return o, err
		}
	}
	return o, nil
}

// Open opens an object for reading. A placeholder has no file. A download does not
// wait for a large file to be hashed, and the file may grow beyond the object's size.
func (b *Bucket) Open(ctx context.Context, name string, conditions Conditions) (Object, *os.File, error) {
	for look := 1; ; look++ {
		o, err := b.existing(ctx, b.service.store, name, conditions)
		if err != nil || isPlaceholder(name) {
			return o, nil, err
		}
		if o.Size <= smallFile && look == 1 {
			o, err = b.hashed(ctx, o)
		}
		var file *os.File
		if err == nil {
			file, err = b.openVersion(o, look > maxLooks)
		}
		if !errors.Is(err, errChanged) {
			return o, file, err
		}
		if look == maxAttempts {
			return Object{}, nil, b.keepsChanging(name)
		}
	}
}

// openVersion opens the file that an Object describes. If it may have grown, a log that is being written can be read too.
func (b *Bucket) openVersion(o Object, mayHaveGrown bool) (*os.File, error) {
	at, err := b.find(o.path, keepLink)
	if errors.Is(err, NoObject) {
		return nil, errChanged
	}
	if err != nil {
		return nil, err
	}
	defer at.close()
	file, stat, err := at.folder().openRegular(at.base, unix.O_RDONLY)
	if isGone(err) {
		return nil, errChanged
	}
	if err != nil {
		return nil, b.refusal(o.Name, err)
	}
	now := stampOf(&stat)
	hasGrown := now.inode == o.stamp.inode && now.size > o.Size && o.CRC32C == nil
	if now == o.stamp || mayHaveGrown && hasGrown {
		return file, nil
	}
	_ = file.Close()
	return nil, errChanged
}

func (b *Bucket) keepsChanging(name string) error {
	return Busy.errorf("%q in the bucket %s keeps changing; try again", name, b.name)
}

// versionReader reads one version of a file, and fails with errChanged as soon as the file is written to.
type versionReader struct {
	file  *os.File
	stamp stamp
	// exact also fails on a new ctime, which a file gets when it is merely deleted or replaced.
	exact bool
}

func (r *versionReader) Read(p []byte) (int, error) {
	n, readErr := r.file.Read(p)
	stat, err := statOf(r.file)
	if err != nil {
		return 0, err
	}
	now := stampOf(&stat)
	if !now.sameContent(r.stamp) || r.exact && now != r.stamp {
		return 0, errChanged
	}
	return n, readErr
}
