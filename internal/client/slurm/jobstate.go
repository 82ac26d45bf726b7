package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// The states of a job, by Slurm's names.
const (
	pending     = "PENDING"
	running     = "RUNNING"
	completing  = "COMPLETING"
	completed   = "COMPLETED"
	cancelled   = "CANCELLED"
	failed      = "FAILED"
	timedOut    = "TIMEOUT"
	outOfMemory = "OUT_OF_MEMORY"
	nodeFailed  = "NODE_FAIL"
	tooLate     = "DEADLINE"
)

var neverSatisfied = slurmspec.Reason(model.DependencyNeverSatisfied)

// states lists all of Slurm's states in its order, each followed by its short form.
var states = strings.Fields(`PENDING PD RUNNING R SUSPENDED S COMPLETED CD CANCELLED CA FAILED F TIMEOUT TO NODE_FAIL NF PREEMPTED PR
BOOT_FAIL BF DEADLINE DL OUT_OF_MEMORY OOM COMPLETING CG CONFIGURING CF RESIZING RS RESV_DEL_HOLD RD REQUEUED RQ REQUEUE_FED RF
REQUEUE_HOLD RH REVOKED RV SIGNALING SI SPECIAL_EXIT SE STAGE_OUT SO STOPPED ST`)

// stateNamed is the long form of a state that is given in either form and any case. It is empty for an unknown name.
func stateNamed(name string) string {
	if at := slices.Index(states, strings.ToUpper(name)); at >= 0 {
		return states[at-at%2]
	}
	return ""
}

func (j *job) shortState() string { return states[slices.Index(states, j.state)+1] }

func isLive(state string) bool { return state == pending || state == running || state == completing }

func (j *job) isLive() bool { return isLive(j.state) }

// showsReason reports whether squeue gives the job's reason in place of its nodes.
func (j *job) showsReason() bool {
	return slices.Contains([]string{pending, failed, timedOut, outOfMemory, nodeFailed, tooLate}, j.state)
}

// endings has the causes for which Slurm has a state or reason of its own.
var endings = map[model.Cause]struct{ state, reason string }{
	model.CauseTaskTimeout:     {timedOut, "TimeLimit"},
	model.CauseRunnableTimeout: {timedOut, "TimeLimit"},
	model.CauseDeadline:        {timedOut, "TimeLimit"}, // Slurm shortens the limit of a job that would run past its deadline.
	model.CauseClientGone:      {timedOut, slurmspec.ReasonClientGone},
	model.CauseOutOfMemory:     {outOfMemory, "OutOfMemory"},
	model.CauseNodeLost:        {nodeFailed, "NodeDown"},
	model.CauseRebooted:        {nodeFailed, "NodeDown"},
	model.CauseDeviceFailed:    {nodeFailed, "NodeDown"},
	model.CausePreempted:       {"PREEMPTED", "None"},
	model.CauseSetupFailed:     {"BOOT_FAIL", "JobLaunchFailure"},
	model.CauseLaunchFailed:    {failed, "JobLaunchFailure"},
	model.CauseImagePullFailed: {failed, "JobLaunchFailure"},
}

// ending is the state and reason of a job or step that has ended.
func ending(o *model.Outcome) (state, reason string) {
	switch e, special := endings[o.Cause]; {
	case special:
		return e.state, e.reason
	case o.Stopped != "":
		return cancelled, "None"
	case o.Succeeded():
		return completed, "None"
	}
	return failed, "NonZeroExitCode"
}

// setState works out the job's state, times and outcome from its attempts, and from whether any of its tasks waits.
func (j *job) setState(attempts []model.Attempt, waits bool) {
	j.reason = "None"
	isRunning := slices.ContainsFunc(attempts, func(a model.Attempt) bool { return a.Outcome == nil })
	isPrefetched := isRunning && j.State == model.JobQueued
	if waits && !isRunning || isPrefetched {
		j.state = pending
		j.reason = cmp.Or(j.Reason, "None")
		return
	}

	j.attempts = attempts
	j.start, j.end = timeSpanOf(attempts)
	switch {
	case isRunning:
		j.end = time.Time{}
		j.state = running
		if slices.ContainsFunc(attempts, func(a model.Attempt) bool { return slices.Contains(j.Stopping, a.Task) }) {
			j.state = completing
		}
	case len(attempts) > 0:
		j.outcome = decisiveOutcome(attempts)
		j.state, j.reason = ending(j.outcome)
	case j.missed:
		j.state = tooLate
		j.reason = "DeadLine"
	case j.CancelIfNever && j.hasWaitedInVain():
		j.state = cancelled
		j.reason = neverSatisfied
	case j.State == model.JobFailed && len(j.Attempts) == 0:
		j.state = failed
		j.reason = cmp.Or(j.Reason, "None")
	default:
		j.state = cancelled
	}
	if len(attempts) == 0 && j.Ended != 0 {
		j.end = time.Unix(j.Ended, 0)
		j.start = j.end
	}
}

// hasWaitedInVain reports whether a dependency has ended a job, or some elements of an array that has gone on.
func (j *job) hasWaitedInVain() bool {
	return j.Reason == neverSatisfied || slices.ContainsFunc(j.Awaits, func(a model.Awaited) bool { return a.EachTask && a.Never })
}

// timeSpanOf is the earliest start and the latest end of some attempts, in whole seconds.
func timeSpanOf(attempts []model.Attempt) (start, end time.Time) {
	for i := range attempts {
		a := &attempts[i]
		if began := cmp.Or(a.StartTime, a.AssignTime); start.IsZero() || began.Before(start) {
			start = began
		}
		if a.EndTime.After(end) {
			end = a.EndTime
		}
	}
	return start.Truncate(time.Second), end.Truncate(time.Second)
}

// decisiveOutcome is the outcome that stands for several attempts that have ended.
// A failure counts before a stop, and a stop before a success.
func decisiveOutcome(attempts []model.Attempt) *model.Outcome {
	decisive := attempts[0].Outcome
	for i := range attempts {
		if outcome := attempts[i].Outcome; decisive.Cause == "" && !outcome.Succeeded() {
			decisive = outcome
		}
	}
	return decisive
}

// exitOf is the exit status and the signal of an outcome. What Candor itself has ended counts as ended by SIGTERM.
func exitOf(o *model.Outcome) (status, signal int) {
	switch {
	case o == nil:
		return 0, 0
	case o.Signal != "":
		return 0, int(unix.SignalNum(o.Signal))
	case o.Stopped != "" || o.ExitCode == model.ExitTimeout:
		return 0, int(unix.SIGTERM)
	case o.ExitCode > 255:
		return 1, 0
	}
	return o.ExitCode, 0
}

func exitText(o *model.Outcome) string {
	status, signal := exitOf(o)
	return fmt.Sprint(status, ":", signal)
}

// waitStatus packs the exit status and the signal as wait(2) does.
func (j *job) waitStatus() int64 {
	status, signal := exitOf(j.outcome)
	return int64(status<<8 | signal)
}
