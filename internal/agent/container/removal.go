package container

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/moby/moby/api/types/container"
	"golang.org/x/sync/semaphore"
)

const (
	// maxRunForLateRemoval is a time in which a container can write only what is soon removed.
	maxRunForLateRemoval = time.Second
	// maxLateRemovals bounds the ended containers that the engine holds. Past it, tasks wait for their own removals.
	maxLateRemovals = 16
	// lateRemovalTries is how often such a removal is tried. What is left after that waits for the next supervisor.
	lateRemovalTries = 5
)

// ranShortly goes by the engine's times, which leave out its own work before and after a container's run.
func ranShortly(state *container.State) bool {
	started, startErr := time.Parse(time.RFC3339Nano, state.StartedAt)
	finished, finishErr := time.Parse(time.RFC3339Nano, state.FinishedAt)
	return startErr == nil && finishErr == nil && finished.Sub(started) < maxRunForLateRemoval
}

// lateRemovals removes containers in the background. A removal takes 10 ms or more,
// and neither the task's result nor the next task depends on it.
type lateRemovals struct {
	remove   func(ctx context.Context, id string) error
	underWay *semaphore.Weighted
}

func newLateRemovals(remove func(ctx context.Context, id string) error) lateRemovals {
	return lateRemovals{remove: remove, underWay: semaphore.NewWeighted(maxLateRemovals)}
}

// tryBegin begins to remove a container that has ended. It reports false if too many removals are under way.
func (r lateRemovals) tryBegin(ctx context.Context, id string, logger *slog.Logger) bool {
	if !r.underWay.TryAcquire(1) {
		return false
	}
	go func() {
		defer r.underWay.Release(1)
		ctx, cancel := uninterrupted(ctx)
		defer cancel()
		try := func() (struct{}, error) { return struct{}{}, r.remove(ctx, id) }
		if _, err := backoff.Retry(ctx, try, backoff.WithMaxTries(lateRemovalTries)); err != nil {
			logger.Warn("could not remove a container that has ended", "container", id, "error", err)
		}
	}()
	return true
}

// await returns when no removal is under way.
func (r lateRemovals) await(ctx context.Context) error {
	if err := r.underWay.Acquire(ctx, maxLateRemovals); err != nil {
		return err
	}
	r.underWay.Release(maxLateRemovals)
	return nil
}
