package buckets

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/candor-batch/candor/store"
)

const (
	// maxHashers is how many large files are hashed at once, each for turnBytes at a time.
	maxHashers = 2
	turnBytes  = 16 << 20
	// maxHashShare is how many of the files that take turns may be from one view of a bucket.
	maxHashShare = 8
	// cheapToHash is the size up to which hashing a file again costs a listing less than storing a row.
	cheapToHash = 16 << 10
)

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

func (b *Bucket) hashAndSave(ctx context.Context, o Object) (hashes Hashes, err error) {
	if o.Size > smallFile {
		hashes, err = b.hashLargeFile(ctx, o)
	} else {
		hashes, err = b.hashFile(ctx, o, io.Discard)
	}
	if err == nil {
		b.saveHashes(ctx, []store.ObjectFile{b.withHashes(o, hashes).row()})
	}
	return hashes, err
}

// hashLargeFile takes turns with other files, so that a huge one does not hold them up for hours.
func (b *Bucket) hashLargeFile(ctx context.Context, o Object) (Hashes, error) {
	share, _ := b.service.hashShares.LoadOrStore(fmt.Sprint(b.name, b.parts), semaphore.NewWeighted(maxHashShare))
	for _, slots := range []*semaphore.Weighted{share.(*semaphore.Weighted), b.service.hashers} {
		if err := slots.Acquire(ctx, 1); err != nil {
			return Hashes{}, err
		}
		defer slots.Release(1)
	}
	// An upload or another server may have stored them meanwhile.
	now, err := b.lookUp(ctx, b.service.store, o.Name)
	if err != nil || now.stamp == o.stamp && now.CRC32C != nil {
		return now.Hashes, err
	}
	return b.hashFile(ctx, o, &turnTaker{slots: b.service.hashers})
}

// turnTaker holds a slot, and goes to the back of the queue for it after each turnBytes.
type turnTaker struct {
	slots *semaphore.Weighted
	bytes int
}

func (t *turnTaker) Write(p []byte) (int, error) {
	t.bytes += len(p)
	if t.bytes < turnBytes {
		return len(p), nil
	}
	t.bytes = 0
	t.slots.Release(1)
	return len(p), t.slots.Acquire(context.Background(), 1)
}

// hashFile writes the content to pace, which may slow it down.
func (b *Bucket) hashFile(ctx context.Context, o Object, pace io.Writer) (Hashes, error) {
	file, err := b.openVersion(o, false)
	if err != nil {
		return Hashes{}, err
	}
	defer file.Close()
	sums := newDigest(true)
	if _, err := sums.copy(ctx, pace, &versionReader{file: file, stamp: o.stamp, exact: true}); err != nil {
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
		hashes, err := b.hashFile(ctx, o, io.Discard)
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
