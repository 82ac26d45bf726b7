package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/model"
)

// minBackgroundLife lets a background runnable that comes last get its work
// begun, and a broken one fail, before the task's end kills it.
const minBackgroundLife = 250 * time.Millisecond

// running is a script or a container that has started.
type running interface {
	// target is its tree of processes, as the sampler takes it.
	target() sampler.Target
	// exited is closed when the runnable has ended. Its daemons may live on.
	exited() <-chan struct{}
	// terminate ends the runnable, and reports false if it had ended by itself.
	terminate(cause error) bool
	// reaped follows exited or terminate. It is what the kernel has told of its first process, if anything.
	reaped() model.Usage
	// outcome follows exited or terminate. It completes the runnable's output.
	outcome() model.Outcome
}

// runAll goes through the runnables, and returns when the foreground is done.
func (a *Attempt) runAll() {
	var lastBackground time.Time
	for i, r := range a.spec.GetRunnables() {
		isSkipped := a.hasFailed() && !r.GetAlwaysRun()
		if isSkipped || !a.runsHere(i) {
			continue
		}
		if l := a.currentLimit(); l.hasPassed() { // Its timer may be a moment late.
			a.end(l.exceeded())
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
		a.awaitBackground(left)
	}
}

func (a *Attempt) awaitBackground(timeout time.Duration) {
	ctx, cancel := context.WithTimeout(a.ctx, timeout)
	defer cancel()
	go func() {
		a.background.Wait()
		cancel()
	}()
	<-ctx.Done()
}

// run starts a runnable and, unless it is in the background, waits for it.
func (a *Attempt) run(i int, r *batchpb.Runnable) {
	ctx, release := a.withTimeout(r.GetTimeout().AsDuration())
	endStep := a.beginStep(i)
	if r.GetBarrier() != nil {
		defer release()
		defer a.foreground.hold(position{index: i})()
		endStep(a.passBarrier(ctx, i))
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
	removeRunning := a.addRunning(process)
	supervise := func() {
		defer release()
		defer removeRunning()
		endStep(a.supervise(ctx, i, process))
	}
	if r.GetBackground() {
		a.background.Go(supervise)
		return
	}
	defer a.foreground.hold(position{index: i, runnable: process})()
	supervise()
}

// supervise waits for a runnable to end, or ends it when ctx does, and returns its outcome.
func (a *Attempt) supervise(ctx context.Context, i int, process running) model.Outcome {
	target := process.target()
	target.Step = a.stepID(i)
	target.Rank = a.task.Attempt.Task
	target.WithNode = true
	if a.task.Launch.Steps != nil { // Ranks then number the copies of a step, and a script has only one.
		target.Rank = 0
	}
	watch := a.sample(target)
	terminated := false
	select {
	case <-process.exited():
		if a.ctx.Err() != nil { // On a busy node, the task's end may have killed it before this goroutine ran.
			<-ctx.Done()
			terminated = process.terminate(context.Cause(ctx))
		}
	case <-ctx.Done():
		terminated = process.terminate(context.Cause(ctx))
	}
	peak := watch.End(process.reaped())
	outcome := process.outcome()
	cause := context.Cause(ctx)
	isBackground := a.spec.GetRunnables()[i].GetBackground()
	switch {
	case !terminated:
		outcome = a.blameDisk(i, outcome)
		// A prefetched task of an array is so short that this line would be a third of all that it stores.
		isPrefetched := a.task.Slots > 0 && a.task.TaskCount > 1
		if !outcome.Succeeded() || !isPrefetched || a.task.LogsPath != "" {
			a.log.Record(i, "Task %s runnable %d exited with status %d", a.taskID(), i, outcome.ExitCode)
		}
		a.finish(i, outcome)
	case errors.Is(cause, errFinished) && outcome.Cause == model.CauseOutOfMemory:
		a.finish(i, outcome)
	case errors.Is(cause, errReleased) && outcome.Cause == model.CauseOutOfMemory:
		outcome.ExitCode = exitKilled // The runnable's own code only tells of the stop.
		a.finish(i, outcome)
	case errors.Is(cause, errFinished), isBackground && a.ctx.Err() != nil:
		// The runnable in the foreground reports what ended the task.
		a.log.Record(i, "Task %s runnable %d ran in the background and was ended with its task", a.taskID(), i)
		a.announce(i, model.EventRunnable, fmt.Sprintf("finished with exit code %d.", outcome.ExitCode))
		outcome = model.Outcome{}
	default:
		a.writeEndNotice(cause)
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
	isIgnored := a.spec.GetRunnables()[i].GetIgnoreExitStatus() && !concernsTask
	if outcome.Succeeded() || isIgnored {
		return
	}
	a.fail(a.blame(i, outcome))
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
