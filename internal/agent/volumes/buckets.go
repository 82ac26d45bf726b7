package volumes

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Buckets are the folders that stand for buckets on one node.
type Buckets struct {
	folders map[string]string // by BUCKET or BUCKET/DIR
}

// NewBuckets checks a bucket map, whose keys are BUCKET or BUCKET/DIR.
func NewBuckets(folders map[string]string) (*Buckets, error) {
	b := &Buckets{folders: map[string]string{}}
	for name, folder := range folders {
		if err := b.add(name, folder); err != nil {
			return nil, fmt.Errorf("map the bucket %s: %w", name, err)
		}
	}
	return b, nil
}

func (b *Buckets) add(name, folder string) error {
	key, err := bucketPath(name)
	if err != nil {
		return err
	}
	folder, err = realFolder(folder)
	if err != nil {
		return err
	}
	if other, mapped := b.folders[key]; mapped && other != folder {
		return errors.New("it is mapped twice")
	}
	b.folders[key] = folder
	return nil
}

// Folders lists the node's folders of all buckets, without links.
func (b *Buckets) Folders() []string { return slices.Compact(slices.Sorted(maps.Values(b.folders))) }

// release gives up the shared folders that the attempt with this folder has used.
func (b *Buckets) release(string) {}
