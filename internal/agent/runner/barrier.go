package runner

import (
	"context"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Release opens the barriers up to a runnable's index.
func (a *Attempt) Release(through int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.released = max(a.released, through)
	select {
	case a.moved <- struct{}{}:
	default:
	}
}

// passBarrier waits until all of the job's tasks have reached the barrier at an index.
func (a *Attempt) passBarrier(ctx context.Context, i int) model.Outcome {
	a.announce(i, model.EventBarrierReached, "reached.")
	var outcome model.Outcome
	if err := a.awaitRelease(ctx, i); err != nil {
		outcome = a.interrupted(err, i)
	}
	a.settle(i, outcome)
	return outcome
}

func (a *Attempt) awaitRelease(ctx context.Context, i int) error {
	a.log.Flush()
	a.reporter.Append(agentproto.Report{Barrier: &i})
	for {
		a.mu.Lock()
		open := a.released >= i
		a.mu.Unlock()
		if open {
			return nil
		}
		select {
		case <-a.moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
