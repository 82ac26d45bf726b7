package buckets

import (
	"context"
	"errors"
	"maps"
	"time"

	"golang.org/x/sys/unix"
)

// Patch changes an object's Attrs. Edit gets a copy of them, whose Metadata is not nil.
func (b *Bucket) Patch(ctx context.Context, name string, conditions Conditions, edit func(*Attrs) error) (o Object, err error) {
	// A large file is hashed before the bucket is locked.
	hashed, err := b.Stat(ctx, name, conditions)
	if err != nil {
		return Object{}, err
	}
	err = b.change(ctx, name, func(ctx context.Context, c *change) error {
		o, err = c.existing(ctx, c.lock, name, conditions)
		if err != nil {
			return err
		}
		if o.CRC32C == nil && hashed.CRC32C != nil && o.stamp == hashed.stamp {
			o = b.withHashes(o, hashed.Hashes)
		}
		o.Attrs = o.editable()
		if err := edit(&o.Attrs); err != nil {
			return err
		}
		if err := o.check(); err != nil {
			return err
		}
		o.Metageneration++
		o.Updated = time.Now().UTC()
		c.lock.Save(o.row())
		c.isDurable = true
		return nil
	})
	return o, err
}

func (a Attrs) editable() Attrs {
	metadata := map[string]string{}
	maps.Copy(metadata, a.Metadata)
	a.Metadata = metadata
	return a
}

// Delete removes an object, and the folders that it leaves empty. Of a symlink it removes the link.
func (b *Bucket) Delete(ctx context.Context, name string, conditions Conditions) error {
	return b.change(ctx, name, func(ctx context.Context, c *change) error {
		if _, err := c.existing(ctx, c.lock, name, conditions); err != nil {
			return err
		}
		at, err := c.locate(name)
		if err != nil {
			return err
		}
		if !at.exists() {
			return errChanged
		}
		if isPlaceholder(name) {
			c.isDurable = true
		} else {
			c.holdLargeFile(at)
			err = at.folder().unlink(at.base)
		}
		if isGone(err) || errors.Is(err, unix.EISDIR) {
			return errChanged
		}
		if err != nil {
			return err
		}
		c.removed(ctx, at)
		return nil
	})
}

// removed follows up on an object that has left its location.
func (c *change) removed(ctx context.Context, at *location) {
	at.isModified = true
	c.lock.Forget(at.path)
	if err := c.prune(ctx, at, at.path); err != nil {
		c.service.config.Logger.Warn("an empty folder could not be removed", "bucket", c.name, "object", at.path, "error", err)
	}
	c.service.changed(c.Bucket, at.path, -at.fileSize())
}
