package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
)

// noRunnable is the index for what happens before the first runnable.
const noRunnable = -1

// exitKilled is a shell's code for SIGKILL.
const exitKilled = 137

// errFinished ends the background once the foreground is done.
var errFinished = errors.New("the task has finished")

// errReleased is the ordinary end of a job that has a client. A kill for memory counts then as it does at a script's end.
var errReleased error = stopped(model.StopClientDone)

// stopped is the cause with which Stop ends an attempt.
type stopped model.StopReason

func (s stopped) Error() string {
	switch model.StopReason(s) {
	case model.StopCancelled:
		return "the job was cancelled"
	case model.StopGang:
		return "another task of its gang has failed or was lost"
	case model.StopShutdown:
		return "the node's agent is shutting down"
	case model.StopPreempted:
		return "a job of higher priority needs its place"
	case model.StopDevice:
		return "one of its devices has failed"
	case model.StopRequeued:
		return "it was requeued"
	case model.StopDeadline:
		return "the job has reached its deadline"
	case model.StopClientDone:
		return "the job's client has released it"
	case model.StopClientGone:
		return "the job's client has gone"
	case model.StopUnused:
		return "its node has no free slot for it"
	case model.StopStale:
		return "the server has given up on this attempt"
	}
	return string(s)
}

// interrupted logs why a context ended, and turns that into an outcome.
func (a *Attempt) interrupted(cause error, i int) model.Outcome {
	if timeout, ok := errors.AsType[*timeoutError](cause); ok {
		a.tell(i, fmt.Sprintf("timed out: %v, exitCode %d", timeout, model.ExitTimeout))
		return a.blame(i, model.Outcome{ExitCode: model.ExitTimeout, Cause: timeout.cause, Limit: timeout.allowed, Elapsed: timeout.used})
	}
	reason, _ := errors.AsType[stopped](cause)
	if errors.Is(cause, errReleased) && a.group != nil && a.takeOOMKills() {
		return a.blame(i, a.outOfMemory(i, model.Outcome{}, a.memoryLimit))
	}
	a.tell(i, "was stopped: "+cause.Error())
	return model.Outcome{Stopped: model.StopReason(reason)}
}

// launchFailure logs why a runnable or the whole task could not start.
func (a *Attempt) launchFailure(ctx context.Context, err error, i int) model.Outcome {
	if a.ctx.Err() != nil {
		<-ctx.Done() // A runnable's context ends a moment after the task's.
	}
	if cause := context.Cause(ctx); cause != nil {
		return a.interrupted(cause, i)
	}
	if a.isNodeFault(err) {
		a.node.Launched(err)
		if !a.hasBegun {
			a.Stop(model.StopNodeFault) // Not even an alwaysRun runnable may run now.
			a.tell(i, "could not start through a fault of node "+a.node.Name+": "+err.Error())
			return model.Outcome{Stopped: model.StopNodeFault, Detail: tasklog.Truncate(err.Error())}
		}
	}
	outcome := model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseLaunchFailed, Detail: tasklog.Truncate(err.Error())}
	if _, ok := errors.AsType[*container.PullError](err); ok {
		outcome.Cause = model.CauseImagePullFailed
	}
	a.tell(i, "could not start: "+err.Error())
	return outcome
}

// blame names the runnable that an outcome is due to.
func (a *Attempt) blame(i int, outcome model.Outcome) model.Outcome {
	if i != noRunnable && outcome.Stopped == "" {
		outcome.Runnable = &i
		outcome.RunnableName = a.spec.GetRunnables()[i].GetDisplayName()
	}
	return outcome
}

// tell says what happened to a runnable, both in a notice beside its output and in the agent's log.
func (a *Attempt) tell(i int, what string) {
	if i == noRunnable {
		a.log.Notice(0, "the task %s", what)
		a.log.Record(0, "Task %s %s", a.taskID(), what)
		return
	}
	subject := fmt.Sprint("runnable ", i)
	if name := a.spec.GetRunnables()[i].GetDisplayName(); name != "" {
		subject += " (" + name + ")"
	}
	a.log.Notice(i, "%s %s", subject, what)
	a.log.Record(i, "Task %s %s %s", a.taskID(), subject, what)
}

// taskName and taskID are as in Google's logs.
func (a *Attempt) taskName() string {
	return fmt.Sprintf("%s-group0-%d", a.task.JobUID, a.task.Attempt.Task)
}

func (a *Attempt) taskID() string { return fmt.Sprintf("task/%s/%d/0", a.taskName(), a.task.Retry) }

// noter returns a function that adds a notice to a runnable's log.
func (a *Attempt) noter(runnable int) func(string) {
	return func(line string) { a.log.Notice(runnable, "%s", line) }
}
