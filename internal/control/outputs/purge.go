package outputs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

const (
	// recheckAfter is when a folder is emptied a second time. An upload from a lost node may have been under way at the first.
	recheckAfter = time.Hour
	// retryAfter keeps a folder that cannot be removed from holding up the others.
	retryAfter = 10 * time.Minute
)

// Purge takes one small step in removing the outputs of the jobs that were deleted or have expired.
// It reports whether there may be more to do.
func (s *Service) Purge(ctx context.Context) (more bool, err error) {
	purge, isDue, err := s.Store.NextOutputPurge(ctx)
	if err != nil || !isDue {
		return false, err
	}
	isGone, err := s.removeSome(ctx, purge)
	switch {
	case err != nil:
		err = fmt.Errorf("gs://%s/%s: %w", model.ProjectBucket(purge.Project), model.JobOutputsFolder(purge.UID), err)
		return false, errors.Join(err, s.Store.PostponeOutputPurge(ctx, purge, retryAfter))
	case !isGone:
		return true, nil
	case purge.IsEmptied:
		return true, s.Store.FinishOutputPurge(ctx, purge)
	}
	purge.IsEmptied = true
	return true, s.Store.PostponeOutputPurge(ctx, purge, recheckAfter)
}

func (s *Service) removeSome(ctx context.Context, purge store.OutputPurge) (isGone bool, err error) {
	bucket, exists, err := s.Buckets.ProjectBucket(purge.Project)
	if err != nil || !exists {
		return !exists, err
	}
	return bucket.RemoveTree(ctx, model.JobOutputsFolder(purge.UID))
}
