package record

import (
	"cmp"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Result is how far a job has come, for the jobs that depend on it.
type Result struct {
	State model.JobState
	// Started says that none of its tasks has yet to start.
	Started   bool
	LastStart time.Time // of any of its tasks; it is read only for a delay
	EndTime   time.Time
	// Tasks has those of the tasks in question that run or have ended.
	Tasks map[int]TaskResult
}

// Expired is the result of a job that is no longer stored.
var Expired = Result{State: model.JobCancelled, Started: true}

// TaskResult is how far a task has come, in a job's states, which tell a cancel from a failure.
type TaskResult struct {
	State     model.JobState
	StartTime time.Time
}

// TaskResultOf is the result that an attempt leaves its task with. It is zero if the task has yet to start.
func TaskResultOf(state model.TaskState, wasCancelled bool, start time.Time) TaskResult {
	switch {
	case state == model.TaskUnexecuted:
		return TaskResult{State: model.JobCancelled}
	case state == model.TaskFailed && wasCancelled:
		return TaskResult{State: model.JobCancelled, StartTime: start}
	case state == model.TaskFailed:
		return TaskResult{State: model.JobFailed, StartTime: start}
	case state == model.TaskSucceeded:
		return TaskResult{State: model.JobSucceeded, StartTime: start}
	case state == model.TaskRunning:
		return TaskResult{State: model.JobRunning, StartTime: start}
	}
	return TaskResult{}
}

// Verdict is how a dependency stands.
type Verdict struct {
	Met bool
	// Wrong is how the other job has ended, if that does not meet the dependency.
	Wrong model.JobState
	// Due is when the dependency will be met, once only its delay is left.
	Due time.Time
}

// Judge holds a dependency to the result. It looks at the dependency's Part, or else at the whole job.
func (r *Result) Judge(d *model.Dependency, now time.Time) Verdict {
	state := r.State
	hasStarted := r.Started
	start := cmp.Or(r.LastStart, r.EndTime)
	if d.Part != nil {
		state, start = r.ofPart(d.Part)
		hasStarted = state != model.JobQueued
	}
	due := start.Add(time.Duration(d.Delay))
	switch {
	case d.State != model.AwaitStart && d.MetBy(state):
		return Verdict{Met: true}
	case d.State != model.AwaitStart && state.Finished():
		return Verdict{Wrong: state}
	case d.State != model.AwaitStart || !hasStarted:
		return Verdict{}
	case d.Delay > 0 && due.After(now):
		return Verdict{Due: due}
	}
	return Verdict{Met: true}
}

// precedence orders the states of a part's tasks. The highest is the part's.
var precedence = map[model.JobState]int{model.JobCancelled: 1, model.JobFailed: 2, model.JobRunning: 3, model.JobQueued: 4}

func (r *Result) ofPart(part *model.Part) (state model.JobState, lastStart time.Time) {
	state = model.JobSucceeded
	for task := part.Task; task < part.Task+part.Size; task++ {
		own := r.ofTask(task)
		if precedence[own.State] > precedence[state] {
			state = own.State
		}
		if own.StartTime.After(lastStart) {
			lastStart = own.StartTime
		}
	}
	return state, lastStart
}

func (r *Result) ofTask(task int) TaskResult {
	own, isKnown := r.Tasks[task]
	switch {
	case isKnown:
		return own
	case r.State == model.JobSucceeded: // A deleted job keeps its state, but not its attempts.
		return TaskResult{State: model.JobSucceeded}
	case r.Started: // The job has given up the task.
		return TaskResult{State: model.JobCancelled}
	}
	return TaskResult{State: model.JobQueued}
}

// OpenDependencies lists the dependencies that may still keep tasks of the job waiting. Once a task
// has started they have been met for all, unless each waits for a counterpart.
func (p *Progress) OpenDependencies(d *model.Demand) []model.Dependency {
	if p.NextTask > 0 && !d.PairsTasks() && !d.AfterIsLate {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.After), func(after model.Dependency) bool { return slices.Contains(p.Met, after.Number) })
}
