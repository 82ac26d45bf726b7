// Package uploads keeps the archives that jobs name in candor.workdir for as long as those jobs
// exist, and removes the ones that --upload has made once no job names them. It is internal to Candor.
//
// A submission and a removal need no common lock. A submission renews an archive that is not recent, and
// a removal takes only one that is old and has not changed since it was listed. So one of the two fails.
package uploads

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

const (
	// grace is how long an upload stays after it was last sent or submitted, even if no job names it.
	grace = 24 * time.Hour
	// renewAfter spares most submissions a write. The rest of grace is their time to commit.
	renewAfter = time.Hour
	sweepEvery = time.Hour
	// firstSweep lets a new leader begin its work first.
	firstSweep = 10 * time.Second
)

// Service is set up by its fields.
type Service struct {
	Buckets *buckets.Service
	Store   *store.Store
	Logger  *slog.Logger
}

// Reserve keeps an archive until a job that is being submitted has been stored. If the job cannot use it, mistake says why.
func (s *Service) Reserve(ctx context.Context, archive model.Object, access trust.BucketAccess) (mistake string, err error) {
	size, err := s.renew(ctx, archive, access)
	refusal, isRefused := errors.AsType[*buckets.Error](err)
	switch {
	case errors.Is(err, buckets.NoObject) && archive.UploadDigest() != nil:
		return "the upload does not exist, or was removed because no job used it; give --upload DIR to send the folder", nil
	case errors.Is(err, buckets.NoObject):
		return fmt.Sprintf("there is no archive at %q", archive), nil
	case errors.Is(err, buckets.Busy):
		return "", model.Unavailable.Errorf("%v", err)
	case isRefused:
		return refusal.Message, nil
	case size > model.MaxArchiveBytes:
		return fmt.Sprintf("the archive has %s, which is over the limit of %s", model.FormatBytes(size), model.FormatBytes(model.MaxArchiveBytes)), nil
	}
	return "", err
}

func (s *Service) renew(ctx context.Context, archive model.Object, access trust.BucketAccess) (size int64, err error) {
	parts := access.Folders
	if access.Whole {
		parts = []string{""}
	}
	bucket, err := s.Buckets.Bucket(archive.Bucket, parts)
	if err != nil {
		return 0, err
	}
	// Unlike Stat, Open shows that the server can read the file, and does not wait for a large one to be hashed.
	object, file, err := bucket.Open(ctx, archive.Name, buckets.Conditions{})
	if err != nil {
		return 0, err
	}
	_ = file.Close() // It was only read.
	if archive.UploadDigest() != nil && time.Since(object.Updated) > renewAfter {
		_, err = bucket.Patch(ctx, archive.Name, buckets.Conditions{}, func(*buckets.Attrs) error { return nil })
	}
	return object.Size, err
}

// Run removes unused uploads until ctx ends. The leader runs it.
func (s *Service) Run(ctx context.Context) {
	for pause := firstSweep; ; pause = sweepEvery {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		err := s.sweep(ctx, time.Now().Add(-grace))
		if err != nil && ctx.Err() == nil && !store.IsOutage(err) {
			s.Logger.Warn("could not remove unused uploads", "error", err)
		}
	}
}

// sweep removes the uploads that no job names and that were last renewed before a time.
func (s *Service) sweep(ctx context.Context, before time.Time) (err error) {
	for _, bucket := range s.Buckets.OfProjects() {
		err = errors.Join(err, s.sweepBucket(ctx, bucket, before))
	}
	return err
}

func (s *Service) sweepBucket(ctx context.Context, bucket *buckets.Bucket, before time.Time) error {
	query := buckets.Query{Prefix: model.UploadsFolder, Delimiter: "/"}
	for {
		page, err := bucket.List(ctx, query)
		if err != nil {
			return err
		}
		old := slices.DeleteFunc(page.Objects, func(o buckets.Object) bool {
			return nameOf(o).UploadDigest() == nil || !o.Updated.Before(before)
		})
		if err := s.removeUnused(ctx, bucket, old); err != nil {
			return err
		}
		if page.NextPageToken == "" {
			return nil
		}
		query.PageToken = page.NextPageToken
	}
}

func nameOf(o buckets.Object) model.Object { return model.Object{Bucket: o.Bucket, Name: o.Name} }

// removeUnused spares an object that has been renewed or replaced since it was listed.
func (s *Service) removeUnused(ctx context.Context, bucket *buckets.Bucket, objects []buckets.Object) error {
	var urls []string
	for _, o := range objects {
		urls = append(urls, nameOf(o).String())
	}
	used, err := s.Store.UsedWorkdirs(ctx, urls)
	if err != nil {
		return err
	}
	for i, o := range objects {
		if slices.Contains(used, urls[i]) {
			continue
		}
		err := bucket.Delete(ctx, o.Name, buckets.Conditions{GenerationMatch: &o.Generation, MetagenerationMatch: &o.Metageneration})
		if err != nil && !errors.Is(err, buckets.PreconditionFailed) && !errors.Is(err, buckets.NoObject) {
			return err
		}
	}
	return nil
}
