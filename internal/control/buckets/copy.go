package buckets

import (
	"context"
	"errors"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// Source is an object that is to be read.
type Source struct {
	Name string
	If   Conditions
}

// sources reads open objects one after another.
type sources struct {
	objects []Object
	readers []io.Reader
	files   []*os.File
	size    int64
}

func (s *sources) add(ctx context.Context, b *Bucket, source Source) error {
	o, file, err := b.Open(ctx, source.Name, source.If)
	if err != nil {
		return err
	}
	s.objects = append(s.objects, o)
	s.size += o.Size
	if file != nil {
		s.files = append(s.files, file)
		s.readers = append(s.readers, &versionReader{file: file, stamp: o.stamp})
	}
	return nil
}

func (s *sources) writeTo(ctx context.Context, b *Bucket, target Target, components int) (Object, error) {
	o, err := b.write(ctx, target, s.size, io.MultiReader(s.readers...), components)
	if errors.Is(err, errChanged) {
		return o, Busy.errorf("a source of %q was written to while it was copied; try again", target.Name)
	}
	return o, err
}

func (s *sources) close() {
	for _, file := range s.files {
		_ = file.Close()
	}
}

// Compose joins objects of this bucket into a composite one.
func (b *Bucket) Compose(ctx context.Context, target Target, parts []Source) (Object, error) {
	if len(parts) == 0 || len(parts) > MaxComposeSources {
		return Object{}, Invalid.errorf("an object is composed of 1 to %d others, and %d are given", MaxComposeSources, len(parts))
	}
	var from sources
	defer from.close()
	for _, part := range parts {
		if err := from.add(ctx, b, part); err != nil {
			return Object{}, err
		}
	}
	components := 0
	for _, o := range from.objects {
		components = min(components+max(o.ComponentCount, 1), math.MaxInt32)
	}
	return from.writeTo(ctx, b, target, components)
}

// Copy copies an object of any bucket to this one. The copy has the source's Attrs, as changed by edit, which may be nil.
func (b *Bucket) Copy(ctx context.Context, target Target, bucket *Bucket, source Source, edit func(*Attrs)) (Object, error) {
	var from sources
	defer from.close()
	if err := from.add(ctx, bucket, source); err != nil {
		return Object{}, err
	}
	original := from.objects[0]
	target.Attrs = original.editable()
	if edit != nil {
		edit(&target.Attrs)
	}
	return from.writeTo(ctx, b, target, original.ComponentCount)
}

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
	defer to.close()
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
