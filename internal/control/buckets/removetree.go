package buckets

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/model"
)

// removalsAtOnce bounds the files and folders that one call of RemoveTree removes.
const removalsAtOnce = 1000

// ProjectBucket opens all of a project's own bucket. Unlike Bucket, it does not make one that has never been used.
func (s *Service) ProjectBucket(project string) (b *Bucket, exists bool, err error) {
	b, err = s.view(model.ProjectBucket(project), wholeBucket, false)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return b, err == nil, err
}

// RemoveTree removes a part of a folder with all that it holds, and reports whether the folder is gone. The
// caller repeats it until then. It follows no link in the folder or in its place, and enters no other mount.
func (b *Bucket) RemoveTree(ctx context.Context, name string) (bool, error) {
	name = strings.TrimSuffix(name, "/")
	if err := b.checkAllowed(name); err != nil {
		return false, err
	}
	at, err := b.locate(name, keepLink)
	if errors.Is(err, Conflict) { // A file has the name of a folder above it.
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer at.close()
	// No precondition is involved, so the bucket is not locked while large files are freed.
	if at.exists() {
		r := &treeRemoval{bucket: b, budget: removalsAtOnce}
		isRemoved, err := r.remove(at.folder(), at.base)
		b.service.changed(b, at.path, -r.bytes)
		if err != nil || !isRemoved {
			return false, b.refusal(name, err)
		}
		at.isModified = true
	}
	if err := at.sync(); err != nil {
		return false, err
	}
	more, err := b.service.store.ForgetObjectFiles(ctx, b.name, at.path+"/", removalsAtOnce)
	if err != nil || more {
		return false, err
	}
	return true, b.pruneAbove(ctx, name)
}

// pruneAbove removes the folders that the removal of a name has left empty.
func (b *Bucket) pruneAbove(ctx context.Context, name string) error {
	return b.change(ctx, name, func(ctx context.Context, c *change) error {
		at, err := c.locate(name)
		if err != nil {
			return err
		}
		return c.prune(ctx, at, "")
	})
}

// treeRemoval is one call of RemoveTree.
type treeRemoval struct {
	bucket *Bucket
	budget int   // the entries that may still be removed
	bytes  int64 // of the files that have been removed
}

// remove reports whether an entry of a folder is gone.
func (r *treeRemoval) remove(parent *folder, name string) (bool, error) {
	if r.budget <= 0 {
		return false, nil
	}
	stat, err := parent.lstat(name)
	if err != nil {
		return isGone(err), unlessGone(err)
	}
	if r.bucket.isPrivate(&stat) {
		return false, r.bucket.refusePrivate(path.Join(parent.path, name))
	}
	if typeOf(&stat) == unix.S_IFDIR {
		return r.removeFolder(parent, name)
	}
	r.budget--
	if err := parent.unlink(name); err != nil {
		return isGone(err), unlessGone(err)
	}
	if typeOf(&stat) == unix.S_IFREG {
		r.bytes += stat.Size
	}
	return true, nil
}

func (r *treeRemoval) removeFolder(parent *folder, name string) (bool, error) {
	f, err := parent.openFolder(name)
	if err != nil {
		return isGone(err), unlessGone(err)
	}
	defer f.close()
	if !f.sharesMount(parent) {
		return false, fmt.Errorf("something is mounted at %q", f.path)
	}
	if len(f.path) > maxPathBytes {
		return false, fmt.Errorf("the folders below %.200q are nested too deeply", f.path)
	}
	isEmpty, err := f.all(func(child string) (bool, error) { return r.remove(f, child) })
	if err != nil || !isEmpty {
		return false, err
	}
	r.budget--
	// This fails if a file has just arrived, or if NFS keeps one that is being read. A later call then succeeds.
	err = unlessGone(parent.rmdir(name))
	return err == nil, err
}

func unlessGone(err error) error {
	if isGone(err) {
		return nil
	}
	return err
}
