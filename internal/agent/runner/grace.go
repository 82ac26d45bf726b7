package runner

import (
	"context"
	"errors"
	"time"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/model"
)

// gracePeriod returns the time from SIGTERM to SIGKILL, given the job's own setting and the cause of the end.
func gracePeriod(own *model.Duration, cause error) time.Duration {
	if _, isEvicted := errors.AsType[*evicted](cause); isEvicted { // The node needs the room now.
		return 0
	}
	reason, _ := errors.AsType[stopped](cause)
	grace := model.GracePeriod(own, model.StopReason(reason))
	if errors.Is(cause, errFinished) { // Only what the task has left behind is still running.
		return min(grace, model.DefaultGracePeriod)
	}
	return grace
}

// withGrace returns a context that ends with a grace period. A later, more urgent
// reason to stop the task cuts it short, and so does a pause.
func (a *Attempt) withGrace(cause error) (context.Context, context.CancelFunc) {
	return context.WithTimeout(a.gracePeriods, gracePeriod(a.task.GracePeriod, cause))
}

// beginGrace starts the grace period of one runnable. If the whole task is stopped, now or meanwhile,
// its other processes get theirs at the same time, and not afterwards.
func (a *Attempt) beginGrace(cause error) (context.Context, context.CancelFunc) {
	grace, release := a.withGrace(cause)
	stopWatching := context.AfterFunc(a.ctx, func() {
		if !errors.Is(context.Cause(a.ctx), errFinished) {
			_ = a.endProcesses() // cleanUp gets the same error.
		}
	})
	return grace, func() {
		stopWatching()
		release()
	}
}

// hurry shortens the grace periods that are under way to the one that a further cause would give.
func (a *Attempt) hurry(cause error) {
	time.AfterFunc(gracePeriod(a.task.GracePeriod, cause), a.endGracePeriods)
}

// evicted is the cause with which evict ends an attempt.
type evicted struct{ reason string }

func (e *evicted) Error() string { return e.reason }

// evict fails the attempt with an outcome, and kills all of it at once. reason is a clause for its log.
// It may be called at any time, and does not wait.
func (a *Attempt) evict(outcome model.Outcome, reason string) {
	if a.ctx.Err() == nil {
		a.fail(outcome)
	}
	cause := &evicted{reason}
	a.end(cause)
	a.endGracePeriods()
	a.limitOutputs(cause)
}

// endProcess ends one runnable's or copy's processes, and leaves the task's others alone.
func (a *Attempt) endProcess(process *procs.Process, cause error) error {
	a.awaitRequester(cause)
	grace, release := a.beginGrace(cause)
	defer release()
	return process.Terminate(grace.Done())
}

// endAllProcesses ends all scripts' processes, once the attempt's context has ended.
func (a *Attempt) endAllProcesses() error {
	a.awaitRequester(context.Cause(a.ctx))
	grace, release := a.withGrace(context.Cause(a.ctx))
	defer release()
	return a.group.Terminate(grace.Done())
}

// requeueDelay is how long a task that may have asked for its own requeue runs on before SIGTERM.
const requeueDelay = 500 * time.Millisecond

// awaitRequester lets such a task hear the server's answer, which leaves together with the order to stop.
// Otherwise the command that asked would be killed, and its caller would take the requeue for failed.
func (a *Attempt) awaitRequester(cause error) {
	if a.task.API == nil || !errors.Is(cause, stopped(model.StopRequeued)) || a.isPaused() {
		return
	}
	select {
	case <-time.After(requeueDelay):
	case <-a.gracePeriods.Done():
	}
}
