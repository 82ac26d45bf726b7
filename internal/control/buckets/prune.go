package buckets

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// A prefix vanishes with its last object, so its folder is removed. If a running task may be working in the
// folder, or if it has rights of its own, it stays as a leftover, which the API does not show until it changes.

func uploadedPlaceholder(rows []store.ObjectFile) (store.ObjectFile, bool) {
	for _, row := range rows {
		if !row.Leftover {
			return row, true
		}
	}
	return store.ObjectFile{}, false
}

func isMarkedLeftover(folder stamp, rows []store.ObjectFile) bool {
	return slices.ContainsFunc(rows, func(row store.ObjectFile) bool { return row.Leftover && row.Ctime == folder.ctime })
}

// isLeftover reports whether a folder is marked as one, and has gained no object below it since.
func (b *Bucket) isLeftover(ctx context.Context, from rowReader, f *folder) (bool, error) {
	rows, err := b.readRows(ctx, from, f.path+"/")
	if err != nil || !isMarkedLeftover(stampOf(&f.stat), rows[f.path+"/"]) {
		return false, err
	}
	return f.allFolders(func(child *folder) (bool, error) { return b.isLeftover(ctx, from, child) })
}

// allFolders reports whether every entry is a folder that passes a test.
func (f *folder) allFolders(test func(child *folder) (bool, error)) (bool, error) {
	return f.all(func(name string) (bool, error) {
		child, err := f.openFolder(name)
		if err != nil {
			return isGone(err), nil
		}
		defer child.close()
		if name == stagingName || len(child.path) > maxPathBytes {
			return false, nil
		}
		return test(child)
	})
}

// visiblePrefixes drops the leftovers from a list of folders, each of which ends in a slash.
func (b *Bucket) visiblePrefixes(ctx context.Context, prefixes []string) ([]string, error) {
	rows, err := b.readRows(ctx, b.service.store, prefixes...)
	if err != nil {
		return nil, err
	}
	visible := make([]string, 0, len(prefixes))
	for _, prefix := range prefixes {
		isHidden := false
		if slices.ContainsFunc(rows[prefix], func(row store.ObjectFile) bool { return row.Leftover }) {
			isHidden, err = b.isLeftoverAt(ctx, prefix)
		}
		if err != nil {
			return nil, err
		}
		if !isHidden {
			visible = append(visible, prefix)
		}
	}
	return visible, nil
}

func (b *Bucket) isLeftoverAt(ctx context.Context, prefix string) (bool, error) {
	f, err := b.openFolder(strings.TrimSuffix(prefix, "/"))
	if errors.Is(err, NoObject) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer f.close()
	return b.isLeftover(ctx, b.service.store, f)
}

// prune removes the folders of a trail that hold no object any more. The path `deleted` no longer counts as one.
func (c *change) prune(ctx context.Context, at *location, deleted string) error {
	for i := len(at.trail) - 1; i > 0; i-- {
		f, parent := at.trail[i], at.trail[i-1]
		isSpent, err := c.isSpent(ctx, f, deleted)
		if err != nil || !isSpent {
			return err
		}
		if err := c.loadMounts(ctx); err != nil {
			return err
		}
		isInUse := slices.ContainsFunc(c.mounts, func(mount string) bool { return isWithin(f.path, mount) || isWithin(mount, f.path) })
		if !isInUse && !hasOwnRights(f, parent) && parent.rmdir(path.Base(f.path)) == nil {
			c.lock.Forget(f.path + "/")
			continue
		}
		stat, err := statOf(f.file)
		if err != nil {
			return err
		}
		c.pruned[f.path] = true
		c.lock.Save(store.ObjectFile{Bucket: c.name, Path: []byte(f.path + "/"), Ctime: stampOf(&stat).ctime, Details: []byte("{}"), Leftover: true})
	}
	return nil
}

// isSpent reports whether a folder is no object and holds none.
func (c *change) isSpent(ctx context.Context, f *folder, deleted string) (bool, error) {
	holdsNone, err := f.allFolders(func(child *folder) (bool, error) {
		if c.pruned[child.path] {
			return true, nil
		}
		return c.isLeftover(ctx, c.lock, child)
	})
	if err != nil || !holdsNone || c.leadsToMapping(f.path) {
		return false, err
	}
	if f.path+"/" == deleted {
		return true, nil
	}
	isUploaded, err := c.isUploadedFolder(ctx, c.lock, f)
	return !isUploaded, err
}

func (b *Bucket) isUploadedFolder(ctx context.Context, from rowReader, f *folder) (bool, error) {
	rows, err := b.readRows(ctx, from, f.path+"/")
	_, isUploaded := uploadedPlaceholder(rows[f.path+"/"])
	return isUploaded, err
}

func (c *change) loadMounts(ctx context.Context) error {
	if c.mounts != nil {
		return nil
	}
	specs, err := c.lock.RunningSpecs(ctx, c.name)
	if err != nil {
		return err
	}
	c.mounts = []string{}
	for _, spec := range specs {
		var job batchpb.Job
		if err := proto.Unmarshal(spec, &job); err != nil {
			return err
		}
		for _, group := range job.GetTaskGroups() {
			for _, volume := range group.GetTaskSpec().GetVolumes() {
				remote := model.TrimBucketURL(volume.GetGcs().GetRemotePath())
				if mount, ok := below(path.Clean(remote), c.name); ok && !slices.Contains(c.mounts, mount) {
					c.mounts = append(c.mounts, mount, c.withoutLinks(mount))
				}
			}
		}
	}
	return nil
}

// withoutLinks returns the path of a folder anywhere in the bucket.
func (b *Bucket) withoutLinks(path string) string {
	whole := *b
	whole.parts = wholeBucket
	f, err := whole.openFolder(path)
	if err != nil {
		return path
	}
	defer f.close()
	return f.path
}

// checkVacant refuses to put a file in the place of a folder, unless that holds only empty folders which nobody has uploaded.
func (b *Bucket) checkVacant(ctx context.Context, from rowReader, at *location) error {
	var isVacant func(f *folder) (bool, error)
	isVacant = func(f *folder) (bool, error) {
		if isUploaded, err := b.isUploadedFolder(ctx, from, f); err != nil || isUploaded {
			return false, err
		}
		return f.allFolders(isVacant)
	}
	if b.leadsToMapping(at.path) {
		return b.refuseFolder(at.path)
	}
	if !at.holds(unix.S_IFDIR) {
		return nil
	}
	f, err := at.folder().openFolder(at.base)
	if isGone(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.close()
	vacant, err := isVacant(f)
	if err == nil && !vacant {
		return b.refuseFolder(at.path)
	}
	return err
}

func (b *Bucket) refuseFolder(name string) error {
	return Conflict.errorf("objects are files in folders, so %q cannot exist beside the objects that begin with %q", name, name+"/")
}

// clear removes the vacant folder at a location.
func (c *change) clear(ctx context.Context, at *location) error {
	if err := c.loadMounts(ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(c.mounts, func(mount string) bool { return isWithin(mount, at.path) }) {
		return Conflict.errorf("%q is a folder that a running task has as its volume", at.path)
	}
	if err := c.removeFolders(at.folder(), at.base); err != nil && !isGone(err) {
		return c.refuseFolder(at.path)
	}
	at.stat = unix.Stat_t{}
	return nil
}

// removeFolders removes a tree of empty folders. It cannot remove a file.
func (c *change) removeFolders(parent *folder, name string) error {
	f, err := parent.openFolder(name)
	if err != nil {
		return err
	}
	defer f.close()
	if _, err := f.all(func(child string) (bool, error) { return true, c.removeFolders(f, child) }); err != nil {
		return err
	}
	c.lock.Forget(f.path + "/")
	return parent.rmdir(name)
}
