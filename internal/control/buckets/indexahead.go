package buckets

import (
	"context"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/model"
)

const (
	// A search for large folders is followed by a pause of aheadPauseFactor times its length, within these bounds.
	aheadPauseFactor = 200
	minAheadPause    = 2 * time.Second
	maxAheadPause    = 10 * time.Minute
	// A search looks at so many entries and folders of each bucket, the highest first. A bucket may be a whole file server.
	maxAheadEntries = 50_000
	maxAheadFolders = 2000
	// largeFolderBytes is the size, as stat gives it, of a folder that is too slow to read for a page.
	// That is some 5,000 entries on most file systems, and on ZFS, which counts entries, 128 thousand.
	largeFolderBytes = 128 << 10
)

// readAhead indexes large folders before anyone lists them, since the first read of one can take seconds. It runs until ctx ends.
func (s *Service) readAhead(ctx context.Context) {
	defer s.index.close()
	for {
		var searching time.Duration
		for _, name := range s.existingBuckets() {
			if b, err := s.view(name, wholeBucket, false); err == nil {
				searching += b.readAhead(ctx)
			}
		}
		select {
		case <-time.After(min(max(aheadPauseFactor*searching, minAheadPause), maxAheadPause)):
		case <-ctx.Done():
			return
		}
	}
}

// existingBuckets lists the mapped buckets, and those projects' own that have been used.
func (s *Service) existingBuckets() []string {
	names := s.Names()
	entries, _ := os.ReadDir(s.config.StorageDir) // It is made on first use.
	for _, entry := range entries {
		if _, isProjects := model.ProjectOfBucket(entry.Name()); isProjects {
			names = append(names, entry.Name())
		}
	}
	return names
}

// readAhead returns how long it has searched, apart from indexing. Failures are left for a list to report.
func (b *Bucket) readAhead(ctx context.Context) (searching time.Duration) {
	var paths []string
	for _, m := range b.mappings {
		paths = append(paths, m.prefix)
	}
	entries := 0
	for i := 0; i < len(paths) && ctx.Err() == nil; i++ {
		began := time.Now()
		f, err := b.openFolder(paths[i])
		if err != nil {
			continue
		}
		// Most file systems count a folder's subfolders among its links.
		if hasFolders := f.stat.Nlink != 2; hasFolders && entries < maxAheadEntries {
			var read int
			paths, read = appendSubfolders(paths, f)
			entries += read
		}
		searching += time.Since(began)
		if f.stat.Size > largeFolderBytes && b.service.index.wants(f) {
			_, _ = b.service.index.keys(ctx, f, "", began)
		}
		f.close()
	}
	return searching
}

// appendSubfolders reads only the beginning of a large folder. It also returns how many entries it has read.
func appendSubfolders(paths []string, f *folder) (longer []string, read int) {
	for entry, err := range readDirents(f.file) {
		read++
		if err != nil || read > maxAheadFolders || len(paths) >= maxAheadFolders {
			break
		}
		if entry.kind == unix.DT_DIR || entry.kind == unix.DT_UNKNOWN {
			paths = append(paths, path.Join(f.path, entry.name))
		}
	}
	return paths, read
}
