package volumes

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/sharedfs"
	"github.com/candor-batch/candor/internal/model"
)

// Buckets are the folders that stand for buckets on one node.
type Buckets struct {
	folders map[string]string // by BUCKET or BUCKET/DIR
	aliases map[string]string // the same folders as the operator has named them, perhaps through links
	// storageDir holds the folders of the projects' own buckets, or is "". storageAlias is its name as in aliases.
	storageDir, storageAlias string

	mounter *sharedfs.Mounter // nil until Share
	// unshared lists the folders that tasks use with their own user's rights, although there is a mounter.
	unshared []string
	private  []string // Candor's own folders
}

// NewBuckets checks a bucket map, whose keys are BUCKET or BUCKET/DIR.
func NewBuckets(folders map[string]string) (*Buckets, error) {
	b := &Buckets{folders: map[string]string{}, aliases: map[string]string{}}
	for name, folder := range folders {
		if err := b.add(name, folder); err != nil {
			return nil, fmt.Errorf("map the bucket %s: %w", name, err)
		}
	}
	return b, nil
}

func (b *Buckets) add(name, given string) error {
	key, err := bucketPath(name)
	if err != nil {
		return err
	}
	folder, err := realFolder(given)
	if err != nil {
		return err
	}
	if other, mapped := b.folders[key]; mapped && other != folder {
		return errors.New("it is mapped twice")
	}
	b.folders[key] = folder
	b.aliases[key] = given
	return nil
}

// SetStorageDir names the folder that holds those of the projects' own buckets. Call it before any task runs.
func (b *Buckets) SetStorageDir(dir string) (err error) {
	b.storageAlias = dir
	b.storageDir, err = realFolder(dir)
	if err != nil {
		return fmt.Errorf("use --storage-dir: %w", err)
	}
	return nil
}

// mapping is the folder that stands for a bucket, or for a part of one.
type mapping struct {
	key           string // BUCKET or BUCKET/DIR
	folder, alias string
}

// mappingOf finds the longest mapping that covers BUCKET[/DIR], or returns nil. It makes a project's own bucket if that is missing.
func (b *Buckets) mappingOf(remote string) (*mapping, error) {
	for key := remote; key != "."; key = path.Dir(key) {
		if folder, ok := b.folders[key]; ok {
			return &mapping{key: key, folder: folder, alias: b.aliases[key]}, nil
		}
	}
	bucket := model.BucketOf(remote)
	if _, isProjects := model.ProjectOfBucket(bucket); !isProjects || b.storageDir == "" {
		return nil, nil
	}
	folder := filepath.Join(b.storageDir, bucket)
	if err := makeLikeParent(folder); err != nil {
		return nil, err
	}
	folder, err := realFolder(folder)
	return &mapping{key: bucket, folder: folder, alias: filepath.Join(b.storageAlias, bucket)}, err
}

// makeLikeParent makes a folder, if it is missing, with the owner and mode of its parent. The server may not be root, and must be able to write there.
func makeLikeParent(folder string) error {
	var parent unix.Stat_t
	if err := unix.Stat(filepath.Dir(folder), &parent); err != nil {
		return &os.PathError{Op: "stat", Path: filepath.Dir(folder), Err: err}
	}
	mode := os.FileMode(parent.Mode).Perm()
	err := os.Mkdir(folder, mode)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_ = os.Lchown(folder, int(parent.Uid), int(parent.Gid)) // Network storage may refuse to change the owner.
	return nil
}

// Folders lists the node's folders of all mapped buckets, without links.
func (b *Buckets) Folders() []string { return slices.Compact(slices.Sorted(maps.Values(b.folders))) }

// Share lets tasks that are not root read and write every file of their buckets. It leaves
// out, and returns, the folders that hold one of the private paths. Call it before any task runs.
func (b *Buckets) Share(mounter *sharedfs.Mounter, private []string) (unshared []string) {
	b.mounter = mounter
	for _, folder := range b.Folders() {
		if slices.ContainsFunc(private, func(path string) bool { return holds(folder, path) }) {
			b.unshared = append(b.unshared, folder)
		}
	}
	return b.unshared
}

// holds reports whether a path, which may not exist yet, lies in a folder that is named without links.
func holds(folder, path string) bool {
	path, err := filepath.Abs(path)
	if err != nil {
		return true
	}
	existing, _, err := nearestExisting(path)
	if err != nil {
		return true
	}
	_, inside := below(folder, existing)
	return inside
}

func (b *Buckets) canShare(folder string) bool {
	return b.mounter != nil && !slices.Contains(b.unshared, folder)
}

// release gives up the shared folders that the attempt with this folder has used.
func (b *Buckets) release(attemptDir string) {
	if b.mounter != nil {
		b.mounter.Release(attemptDir)
	}
}
