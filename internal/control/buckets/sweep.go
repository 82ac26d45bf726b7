package buckets

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

const (
	sweepEvery = 5 * time.Minute
	// sweepRowsEvery is longer, since that sweep looks at every file that has a row.
	sweepRowsEvery = 24 * time.Hour
	sweepPage      = 500
	// tempLifetime is how long the file of a simple upload may go unwritten before it counts as left by a crash.
	tempLifetime = time.Hour
	// missingGrace keeps the metadata of files that are away for a while, as when a disk is not mounted.
	missingGrace = 7 * 24 * time.Hour
)

// Run cleans up, and indexes large folders, until ctx ends. Every server runs it, since each may see other folders.
func (s *Service) Run(ctx context.Context) {
	go s.readAhead(ctx)
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	nextRows := time.Now().Add(sweepEvery)
	for {
		now := time.Now()
		err := errors.Join(s.sweepUploads(ctx, now), s.sweepStaging(ctx, now), s.sweepLeftovers(ctx))
		if now.After(nextRows) {
			nextRows = now.Add(sweepRowsEvery)
			err = errors.Join(err, s.sweepRows(ctx, missingGrace))
		}
		if err != nil && ctx.Err() == nil && !store.IsOutage(err) {
			s.config.Logger.Warn("the buckets could not be cleaned up", "error", err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) sweepUploads(ctx context.Context, now time.Time) error {
	for {
		rows, err := s.store.UploadsBefore(ctx, now.Add(-uploadLifetime), sweepPage)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			old, _ := decodeSession(row) // One that cannot be read goes too.
			if err := s.dropSession(ctx, old); err != nil {
				return err
			}
		}
	}
}

// sweepStaging removes the files that crashes have left, and those whose sessions a restored database does not know.
func (s *Service) sweepStaging(ctx context.Context, now time.Time) error {
	folders, err := s.store.StagingFolders(ctx, now.Add(-2*uploadLifetime))
	if err != nil {
		return err
	}
	for bucket, mappings := range s.mappings {
		for _, m := range mappings {
			folders = append(folders, store.StagingFolder{Bucket: bucket, Path: []byte(m.prefix)})
		}
	}
	entries, _ := os.ReadDir(s.config.StorageDir) // It is made on first use.
	for _, entry := range entries {
		if _, isProjects := model.ProjectOfBucket(entry.Name()); isProjects {
			folders = append(folders, store.StagingFolder{Bucket: entry.Name()})
		}
	}
	for _, f := range folders {
		if b, viewErr := s.view(f.Bucket, wholeBucket, false); viewErr == nil {
			err = errors.Join(err, b.sweepStaging(ctx, string(f.Path), now))
		}
	}
	return err
}

func (b *Bucket) sweepStaging(ctx context.Context, path string, now time.Time) error {
	at, err := b.openStaging(path)
	if err != nil {
		return nil // There seldom is one.
	}
	defer at.discard()
	_, err = at.staging.all(func(name string) (bool, error) {
		stat, err := at.staging.lstat(name)
		idle := now.Sub(time.Unix(stat.Mtim.Unix()))
		if err != nil || idle < tempLifetime {
			return true, nil
		}
		isSession := strings.HasPrefix(name, sessionPrefix)
		if isSession && idle < uploadLifetime {
			return true, nil
		}
		_ = at.staging.unlink(name)
		return true, ctx.Err()
	})
	return err
}

// eachPage calls visit with the stored rows, or with those of the leftover folders.
func (s *Service) eachPage(ctx context.Context, onlyLeftovers bool, visit func([]store.ObjectFile) error) error {
	var after store.ObjectFile
	for {
		rows, err := s.store.ObjectFilesAfter(ctx, after, onlyLeftovers, sweepPage)
		if err != nil || len(rows) == 0 {
			return err
		}
		if err := visit(rows); err != nil {
			return err
		}
		after = rows[len(rows)-1]
	}
}

// sweepLeftovers removes the empty folders that were kept for tasks which have ended.
func (s *Service) sweepLeftovers(ctx context.Context) error {
	return s.eachPage(ctx, true, func(rows []store.ObjectFile) error {
		for _, row := range rows {
			b, err := s.view(row.Bucket, wholeBucket, false)
			if err != nil {
				continue
			}
			err = b.change(ctx, string(row.Path), func(ctx context.Context, c *change) error { return c.pruneLeftover(ctx, string(row.Path)) })
			if _, isRefusal := errors.AsType[*Error](err); err != nil && !isRefusal {
				return err
			}
		}
		return nil
	})
}

func (c *change) pruneLeftover(ctx context.Context, path string) error {
	at, err := c.locate(path)
	if err != nil || !at.exists() || !at.folder().isEmpty() {
		return err
	}
	isLeftover, err := c.isLeftover(ctx, c.lock, at.folder())
	if err != nil || !isLeftover {
		return err
	}
	return c.prune(ctx, at, "")
}

// sweepRows deletes the rows of files that tasks or people have removed or rewritten.
func (s *Service) sweepRows(ctx context.Context, grace time.Duration) error {
	return s.eachPage(ctx, false, func(rows []store.ObjectFile) error {
		var present, missing []store.ObjectFile
		var b *Bucket
		for _, row := range rows {
			if b == nil || b.name != row.Bucket {
				b, _ = s.view(row.Bucket, wholeBucket, false) // Another server may have the bucket.
			}
			if b != nil && b.hasFileOf(row) {
				present = append(present, row)
			} else {
				missing = append(missing, row)
			}
		}
		return s.store.SweepObjectFiles(ctx, present, missing, grace)
	})
}

func (b *Bucket) hasFileOf(row store.ObjectFile) bool {
	seen, err := b.sight(string(row.Path))
	switch {
	case err != nil || seen.path != string(row.Path):
		return false
	case row.Leftover:
		return row.Ctime == seen.stamp.ctime
	}
	return isPlaceholder(seen.path) || seen.stamp.sameContent(stampOfRow(row))
}
