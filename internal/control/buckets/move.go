package buckets

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"
)

// errCannotRename says that an object has to be copied in order to be moved.
var errCannotRename = errors.New("the file cannot be renamed")

// Move gives an object another name in this bucket, and a new generation.
func (b *Bucket) Move(ctx context.Context, source Source, name string, conditions Conditions) (Object, error) {
	if source.Name == name {
		return Object{}, Invalid.errorf("%q cannot be moved to its own name", name)
	}
	target := Target{Name: name, If: conditions}
	for range maxAttempts {
		original, err := b.Stat(ctx, source.Name, source.If)
		if err != nil {
			return Object{}, err
		}
		moved, err := b.rename(ctx, original, target)
		if errors.Is(err, errCannotRename) {
			return b.copyAndDelete(ctx, original, target)
		}
		if !errors.Is(err, errSourceChanged) {
			return moved, b.refusal(name, err)
		}
	}
	return Object{}, b.keepsChanging(source.Name)
}

// errSourceChanged says that a move has to start again, since it has announced the row of another version.
var errSourceChanged = errors.New("the source has changed")

func (b *Bucket) rename(ctx context.Context, original Object, target Target) (Object, error) {
	if isPlaceholder(original.Name) || isPlaceholder(target.Name) {
		return Object{}, errCannotRename
	}
	to, err := b.checkTarget(ctx, target, original.Size)
	if err != nil {
		return Object{}, err
	}
	to.close()
	if to.path == original.path {
		return Object{}, Invalid.errorf("%q and %q are the same file", original.Name, target.Name)
	}
	o := original
	o.Name = target.Name
	o.path = to.path
	o.Metageneration = 1
	return b.install(ctx, o, target, func(ctx context.Context, c *change, to *location) (unix.Stat_t, error) {
		return c.renameFile(ctx, original, to)
	})
}

func (c *change) renameFile(ctx context.Context, original Object, to *location) (stat unix.Stat_t, err error) {
	now, err := c.lookUp(ctx, c.lock, original.Name)
	if err != nil {
		return stat, err
	}
	if now.stamp != original.stamp || now.Metageneration != original.Metageneration {
		return stat, errSourceChanged
	}
	from, err := c.locate(original.Name)
	if err != nil {
		return stat, err
	}
	// A relative link would lead elsewhere, and a rename between two names of one file does nothing.
	if !from.holds(unix.S_IFREG) || idOf(&from.stat) == idOf(&to.stat) {
		return stat, errCannotRename
	}
	err = from.folder().rename(from.base, to.folder(), to.base, to.exists())
	if errors.Is(err, unix.EXDEV) {
		return stat, errCannotRename
	}
	if err != nil {
		return stat, err
	}
	c.service.changed(c.Bucket, to.path, original.Size-to.fileSize())
	c.removed(ctx, from)
	return to.folder().lstat(to.base)
}

func (b *Bucket) copyAndDelete(ctx context.Context, original Object, target Target) (Object, error) {
	same := Conditions{GenerationMatch: &original.Generation}
	moved, err := b.Copy(ctx, target, b, Source{Name: original.Name, If: same}, nil)
	if err != nil {
		return moved, err
	}
	// If the target was another name of the same file, replacing it has changed the source's ctime.
	now, err := b.lookUp(ctx, b.service.store, original.Name)
	if err != nil {
		return moved, err
	}
	if now.stamp.inode == original.stamp.inode && now.stamp.sameContent(original.stamp) {
		same.GenerationMatch = &now.Generation
	}
	return moved, b.Delete(ctx, original.Name, same)
}
