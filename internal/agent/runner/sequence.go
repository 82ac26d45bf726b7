package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// minBackgroundLife lets a background runnable that comes last get its work
// begun, and a broken one fail, before the task's end kills it.
const minBackgroundLife = 250 * time.Millisecond

// running is a script or a container that has started.
type running interface {
	// root is its first process, as the sampler takes it.
	root() (pid int, mark uint64)
	// exited is closed when the runnable has ended. Its daemons may live on.
	exited() <-chan struct{}
	// terminate ends the runnable, and reports false if it had ended by itself.
	terminate() bool
	// outcome follows exited or terminate. It completes the runnable's output.
	outcome() model.Outcome
}

// runAll goes through the runnables, and returns when the foreground is done.
func (a *Attempt) runAll() {
	var lastBackground time.Time
	for i, r := range a.spec.GetRunnables() {
		if a.hasFailed() && !r.GetAlwaysRun() || !a.runsScript(i) {
			continue
		}
		if a.taskLimit.hasPassed() { // its timer may be a moment late
			a.end(a.taskLimit.exceeded())
		}
		if err := a.node.Lease.Await(a.ctx); err != nil {
			if !a.hasFailed() {
				a.fail(a.interrupted(err, i))
			}
			return
		}
		a.run(i, r)
		if r.GetBackground() {
			lastBackground = time.Now()
		}
	}
	if left := minBackgroundLife - time.Since(lastBackground); left > 0 {
		ctx, cancel := context.WithTimeout(a.ctx, left)
		defer cancel()
		go func() { a.background.Wait(); cancel() }()
		<-ctx.Done()
	}
}

// run starts a runnable and, unless it is in the background, waits for it.
func (a *Attempt) run(i int, r *batchpb.Runnable) {
	ctx, release := a.withTimeout(r.GetTimeout().AsDuration())
	endStep := a.beginStep(i)
	if r.GetBarrier() != nil {
		defer release()
		a.announce(i, model.EventBarrierReached, "reached.")
		var outcome model.Outcome
		if err := a.awaitRelease(ctx, i); err != nil {
			outcome = a.interrupted(err, i)
		}
		a.settle(i, outcome)
		endStep(outcome)
		return
	}

	start := a.startScript
	if r.GetContainer() != nil {
		start = a.startContainer
	}
	a.announce(i, model.EventRunnable, "started.")
	process, err := start(ctx, i, r)
	if err != nil {
		defer release()
		endStep(a.finish(i, a.launchFailure(ctx, err, i)))
		return
	}
	a.hasBegun = true
	a.node.Launched(nil)
	supervise := func() {
		defer release()
		endStep(a.supervise(ctx, i, process))
	}
	if r.GetBackground() {
		a.background.Go(supervise)
	} else {
		supervise()
	}
}

func (a *Attempt) supervise(ctx context.Context, i int, process running) model.Outcome {
	target := sampler.Target{Step: a.stepID(i), Rank: a.task.Attempt.Task, WithNode: true}
	if target.PID, target.Mark = process.root(); a.batch != nil {
		target.Rank = 0
	}
	watch, terminated := a.sample(target), false
	select {
	case <-process.exited():
		if a.ctx.Err() != nil { // on a busy node, the task's end may have killed it before this goroutine ran
			<-ctx.Done()
			terminated = process.terminate()
		}
	case <-ctx.Done():
		terminated = process.terminate()
	}
	peak, outcome := watch.End(), process.outcome()
	switch cause := context.Cause(ctx); {
	case !terminated:
		// For the success of a task that is short enough to be assigned ahead, the line would be a third of all that it writes.
		if !outcome.Succeeded() || a.task.Lanes == 0 || a.task.LogsPath != "" {
			a.log.Record(i, "Task %s runnable %d exited with status %d", a.taskID(), i, outcome.ExitCode)
		}
		a.finish(i, outcome)
	case errors.Is(cause, errFinished) && outcome.Cause == model.CauseOutOfMemory:
		a.finish(i, outcome)
	case errors.Is(cause, errFinished), a.spec.GetRunnables()[i].GetBackground() && a.ctx.Err() != nil:
		// What ended the task is the foreground's to report.
		a.log.Record(i, "Task %s runnable %d ran in the background and was ended with its task", a.taskID(), i)
		a.announce(i, model.EventRunnable, fmt.Sprintf("finished with exit code %d.", outcome.ExitCode))
		outcome = model.Outcome{}
	default:
		a.tellBatchEnd(cause)
		outcome = a.finish(i, a.interrupted(cause, i))
	}
	outcome.Usage.PeakMemoryBytes = peak
	return outcome
}

func (a *Attempt) finish(i int, outcome model.Outcome) model.Outcome {
	if outcome.Stopped == "" {
		a.announce(i, model.EventRunnable, fmt.Sprintf("finished with exit code %d.", outcome.ExitCode))
	}
	a.settle(i, outcome)
	return outcome
}

// settle makes a runnable's failure the task's, unless it may be ignored.
func (a *Attempt) settle(i int, outcome model.Outcome) {
	concernsTask := outcome.Stopped != "" || outcome.Cause == model.CauseTaskTimeout
	if outcome.Succeeded() || a.spec.GetRunnables()[i].GetIgnoreExitStatus() && !concernsTask {
		return
	}
	a.fail(a.blame(i, outcome))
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

// announce adds a status event, in Google's words, for a runnable with a name.
func (a *Attempt) announce(i int, eventType, what string) {
	r := a.spec.GetRunnables()[i]
	if r.GetDisplayName() == "" {
		return
	}
	kind := "script"
	if r.GetContainer() != nil {
		kind = "container"
	} else if r.GetBarrier() != nil {
		kind = "barrier"
	}
	a.log.Event(i, eventType, fmt.Sprintf("%s at index #%d with display name [%s] %s", kind, i, r.GetDisplayName(), what))
}
