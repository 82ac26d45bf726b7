package buckets

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/candor-batch/candor/store"
)

const (
	// maxLockConnections leaves half of the buckets' connections to reads, even if a disk hangs.
	maxLockConnections = store.BucketConnections / 2
	// lockTimeout bounds the wait for a bucket's lock, or for an upload that another request is writing to.
	lockTimeout = 90 * time.Second
	// maxAttempts bounds how often a change starts again because a task has changed the folder under it.
	maxAttempts = 10
)

// gates let one of this server's calls at a time wait for a bucket's lock, and one ask its quota.
type gates struct{ lock, quota *semaphore.Weighted }

func (b *Bucket) gates() *gates {
	all, _ := b.service.gates.LoadOrStore(b.name, &gates{lock: semaphore.NewWeighted(1), quota: semaphore.NewWeighted(1)})
	return all.(*gates)
}

// change is the time for which a bucket is locked on all servers. It spans only
// the check of conditions and a rename or the like, and never a transfer or an fsync.
type change struct {
	*Bucket
	lock *store.BucketLock
	// afterwards runs in order, once the lock is given up.
	afterwards []func() error
	// mounts are the paths in the bucket that running tasks have as volumes, or nil until they are needed.
	mounts []string
	// pruned has the folders that this change has marked as leftovers, whose rows cannot be read yet.
	pruned map[string]bool
	// isDurable says that the change consists in its rows. Otherwise the files tell, and the rows are merely swept later if they are lost.
	isDurable bool
}

// change calls apply under the bucket's lock, and again if that returns errChanged.
func (b *Bucket) change(ctx context.Context, name string, apply func(context.Context, *change) error) error {
	for range maxAttempts {
		c := &change{Bucket: b, pruned: map[string]bool{}}
		err := c.run(ctx, apply)
		for _, step := range c.afterwards {
			if stepErr := step(); err == nil {
				err = stepErr
			}
		}
		if !errors.Is(err, errChanged) {
			return b.refusal(name, err)
		}
	}
	return b.keepsChanging(name)
}

func (c *change) run(ctx context.Context, apply func(context.Context, *change) error) (err error) {
	waiting, stopWaiting := context.WithTimeoutCause(ctx, lockTimeout, Busy.errorf("the bucket %s is busy; try again", c.name))
	defer stopWaiting()
	for _, slots := range []*semaphore.Weighted{c.gates().lock, c.service.connections} {
		if slots.Acquire(waiting, 1) != nil {
			return context.Cause(waiting)
		}
		defer slots.Release(1)
	}
	c.lock, err = c.service.store.LockBucket(waiting, c.name)
	if err != nil {
		return cmp.Or(context.Cause(waiting), err)
	}
	// A client that hangs up must not leave a change half done.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTimeout)
	defer cancel()
	defer c.lock.Release(ctx)
	if err := apply(ctx, c); err != nil {
		return err
	}
	if c.isDurable {
		c.lock.RequireDurability()
		return c.lock.Commit(ctx)
	}
	if err := c.lock.Commit(ctx); err != nil {
		c.service.config.Logger.Warn("a change of a bucket could not be noted in the database", "bucket", c.name, "error", err)
	}
	return nil
}

// locate finds a name for a change. The location stays open until the change is over.
func (c *change) locate(name string) (*location, error) {
	at, err := c.Bucket.locate(name, keepLink)
	if err != nil {
		return nil, err
	}
	c.afterwards = append(c.afterwards, func() error {
		defer at.close()
		return at.sync()
	})
	return at, nil
}
