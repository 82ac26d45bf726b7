package runner

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/candor-batch/candor/internal/agent/lease"
	"github.com/candor-batch/candor/internal/model"
)

// limit is a maxRunDuration or a timeout. Its clock stands still in a pause.
type limit struct {
	cause          model.Cause
	clock          *lease.Lease
	start, allowed time.Duration
}

func (a *Attempt) newLimit(cause model.Cause, allowed time.Duration) *limit {
	return &limit{cause: cause, clock: a.node.Lease, start: a.node.Lease.Now(), allowed: allowed}
}

func (l *limit) deadline() time.Duration { return l.start + min(l.allowed, math.MaxInt64-l.start) }

func (l *limit) hasPassed() bool { return l != nil && l.clock.Now() >= l.deadline() }

// enforce calls end at the deadline, unless ctx ends before.
func (l *limit) enforce(ctx context.Context, end context.CancelCauseFunc) {
	if l.clock.SleepUntil(ctx, l.deadline()) == nil {
		end(l.exceeded())
	}
}

func (l *limit) exceeded() error {
	used := (l.clock.Now() - l.start).Round(time.Millisecond)
	return &timeoutError{cause: l.cause, allowed: model.Duration(l.allowed), used: model.Duration(used)}
}

// withTimeout is the context of one runnable. The earlier deadline wins, and the
// task's if they are equal.
func (a *Attempt) withTimeout(allowed time.Duration) (_ context.Context, release func()) {
	if allowed <= 0 {
		return a.ctx, func() {}
	}
	own := a.newLimit(model.CauseRunnableTimeout, allowed)
	// This is no child of a.ctx, because two timers that are due together fire in any order.
	ctx, end := context.WithCancelCause(context.Background())
	sleep, release := context.WithCancel(a.ctx)
	go func() {
		cause := a.node.Lease.SleepUntil(sleep, own.deadline())
		if task := a.currentLimit(); task.hasPassed() && task.deadline() <= own.deadline() {
			a.end(task.exceeded())
			cause = context.Cause(a.ctx)
		} else if own.hasPassed() {
			cause = own.exceeded()
		}
		end(cause)
	}()
	return ctx, release
}

type timeoutError struct {
	cause         model.Cause
	allowed, used model.Duration
}

func (e *timeoutError) Error() string {
	if e.cause == model.CauseTaskTimeout {
		return fmt.Sprintf("the task's maxRunDuration of %v was exceeded after %v", e.allowed, e.used)
	}
	return fmt.Sprintf("the runnable's timeout of %v was exceeded after %v", e.allowed, e.used)
}
