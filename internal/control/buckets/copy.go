package buckets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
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
	return o, sourceError(target, err)
}

func sourceError(target Target, err error) error {
	if errors.Is(err, errChanged) {
		return Busy.errorf("a source of %q was written to while it was copied; try again", target.Name)
	}
	return err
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
	done, err := b.Rewrite(ctx, target, bucket, source, edit, RewriteStep{MaxBytes: MaxObjectBytes})
	if err != nil {
		return Object{}, err
	}
	return *done.Object, nil
}

// defaultRewriteBytes keeps a call well within the 20 seconds for which Google's Java client waits.
const defaultRewriteBytes = 1 << 30

// RewriteStep is one call of a rewrite.
type RewriteStep struct {
	// Token is empty in the first call, and then that of the last answer.
	Token string
	// MaxBytes is how much the call may copy, or 0 for the default.
	MaxBytes int64
	// Owner is as for StartUpload.
	Owner string
}

// Rewritten is how far a rewrite has come. It has either an Object or a Token.
type Rewritten struct {
	Object     *Object
	Token      string
	Done, Size int64
}

// Rewrite is Copy in steps, which are the chunks of a resumable upload.
func (b *Bucket) Rewrite(ctx context.Context, target Target, bucket *Bucket, source Source, edit func(*Attrs), step RewriteStep) (Rewritten, error) {
	if step.MaxBytes <= 0 {
		step.MaxBytes = defaultRewriteBytes
	}
	if err := b.checkAllowed(target.Name); err != nil {
		return Rewritten{}, err
	}
	var from sources
	defer from.close()
	if err := from.add(ctx, bucket, source); err != nil {
		return Rewritten{}, err
	}
	original := from.objects[0]
	target.Attrs = original.editable()
	if edit != nil {
		edit(&target.Attrs)
	}
	if original.Size == 0 || step.Token == "" && original.Size <= step.MaxBytes {
		o, err := from.writeTo(ctx, b, target, original.ComponentCount)
		return Rewritten{Object: &o, Done: o.Size, Size: o.Size}, err
	}
	request := sessionRequest{
		Target: target, Size: original.Size,
		Source: fmt.Sprint(original.Bucket, "/", original.Name, "#", original.Generation), Components: original.ComponentCount,
	}
	if step.Token == "" {
		var err error
		step.Token, err = b.startSession(ctx, request, step.Owner)
		if err != nil {
			return Rewritten{}, err
		}
	}
	return b.rewriteStep(ctx, request, &from, step)
}

func (b *Bucket) rewriteStep(ctx context.Context, request sessionRequest, from *sources, step RewriteStep) (Rewritten, error) {
	current, err := b.service.loadSession(ctx, keyOf(step.Token))
	if err != nil {
		return Rewritten{}, err
	}
	if current.row.Bucket != b.name || current.request.Target.Name != request.Target.Name || current.request.Source != request.Source {
		return Rewritten{}, Invalid.errorf("the rewriteToken is for other objects, or the source has changed; start the rewrite again")
	}
	done := current.row.Received
	if _, err := from.files[0].Seek(done, io.SeekStart); err != nil {
		return Rewritten{}, err
	}
	length := min(step.MaxBytes, request.Size-done)
	upload, err := b.service.Append(ctx, step.Token, Chunk{Offset: done, Length: length, Total: request.Size, Data: io.LimitReader(from.readers[0], length)})
	result := Rewritten{Object: upload.Object, Done: upload.Received, Size: request.Size}
	if upload.Object == nil {
		result.Token = step.Token
	}
	return result, sourceError(request.Target, err)
}
