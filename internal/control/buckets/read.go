package buckets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/store"
)

const (
	// maxHashers is how many large files are hashed at once.
	maxHashers = 2
	// smallFile is the size up to which a file is hashed at once, even for a download.
	smallFile = 16 << 20
)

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

// hashed adds an object's hashes. Callers share the work, which goes on for a client that gives up and asks again.
func (b *Bucket) hashed(ctx context.Context, o Object) (Object, error) {
	if o.CRC32C != nil {
		return o, nil
	}
	key := fmt.Sprint(b.name, "/", o.path, o.stamp)
	result := b.service.hashing.DoChan(key, func() (any, error) { return b.hashAndSave(context.WithoutCancel(ctx), o) })
	select {
	case <-ctx.Done():
		return o, ctx.Err()
	case done := <-result:
		if errors.Is(done.Err, Forbidden) { // The server can see the file, but not read it.
			return o, nil
		}
		if done.Err != nil {
			return o, done.Err
		}
		return b.withHashes(o, done.Val.(Hashes)), nil
	}
}

func (b *Bucket) hashAndSave(ctx context.Context, o Object) (Hashes, error) {
	if o.Size > smallFile {
		if err := b.service.hashers.Acquire(ctx, 1); err != nil {
			return Hashes{}, err
		}
		defer b.service.hashers.Release(1)
		// An upload or another server may have stored them meanwhile.
		now, err := b.lookUp(ctx, b.service.store, o.Name)
		if err != nil || now.stamp == o.stamp && now.CRC32C != nil {
			return now.Hashes, err
		}
	}
	hashes, err := b.hashFile(ctx, o)
	if err == nil {
		b.saveHashes(ctx, []store.ObjectFile{b.withHashes(o, hashes).row()})
	}
	return hashes, err
}

func (b *Bucket) hashFile(ctx context.Context, o Object) (Hashes, error) {
	file, err := b.openVersion(o, false)
	if err != nil {
		return Hashes{}, err
	}
	defer file.Close()
	sums := newDigest(true)
	if _, err := sums.copy(ctx, io.Discard, &versionReader{file: file, stamp: o.stamp, exact: true}); err != nil {
		return Hashes{}, err
	}
	return sums.sums(), nil
}

// withHashes also drops the metadata of a file that turns out to have other content than they were given to.
func (b *Bucket) withHashes(o Object, hashes Hashes) Object {
	if o.earlierCRC32C != nil && *o.earlierCRC32C != *hashes.CRC32C {
		o = b.plainObject(o.Name, o.path, o.stamp)
	}
	o.Hashes = hashes
	if o.ComponentCount > 0 {
		o.MD5 = nil
	}
	return o
}

// saveHashes only saves work, so that objects can be read when the database's disk is full.
func (b *Bucket) saveHashes(ctx context.Context, rows []store.ObjectFile) {
	if err := b.service.store.SaveObjectHashes(ctx, rows); err != nil && ctx.Err() == nil {
		b.service.config.Logger.Warn("the hashes of files could not be stored", "bucket", b.name, "error", err)
	}
}

// addHashes hashes those objects that lack hashes, for as long as their sizes fit a budget of bytes.
func (b *Bucket) addHashes(ctx context.Context, objects []Object, budget int64) error {
	var rows []store.ObjectFile
	for i, o := range objects {
		if o.CRC32C != nil || o.Size > budget {
			continue
		}
		budget -= o.Size
		hashes, err := b.hashFile(ctx, o)
		if errors.Is(err, errChanged) || errors.Is(err, Forbidden) {
			continue
		}
		if err != nil {
			return err
		}
		objects[i] = b.withHashes(o, hashes)
		if o.Size > cheapToHash || o.earlierCRC32C != nil {
			rows = append(rows, objects[i].row())
		}
	}
	if len(rows) > 0 {
		b.saveHashes(ctx, rows)
	}
	return nil
}

// cheapToHash is the size up to which hashing a file again costs a listing less than storing a row.
const cheapToHash = 16 << 10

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
