package buckets

import (
	"context"
	"io/fs"
	"path/filepath"
)

type (
	usage struct{}
	index struct{}
)

// storedBytes adds up the files of a project's own bucket.
func (s *Service) storedBytes(_ context.Context, b *Bucket) (bytes int64, err error) {
	m, _ := b.mappingOf("")
	err = filepath.WalkDir(m.dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if entry.Name() == stagingName {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes, err
}

// changed follows each change of a bucket, by which that has grown by delta bytes.
func (s *Service) changed(*Bucket, string, int64) {}
