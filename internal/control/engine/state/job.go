package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// job is a live job. Tasks that have never been assigned take no memory.
type job struct {
	record.Progress
	sched   sched.Job // This is the job as the scheduler sees it.
	uid     string
	grantor model.Grantor
	queued  time.Time // This is when it was submitted, or last run again.
	alarm   time.Time // This is its entry in Machine.alarms, if it has one.

	live   map[int]*attempt // The key is the task.
	reruns []nextAttempt    // The highest task comes first.
	hosts  hosts
	pace   pace

	history      history
	poolReport   []model.Blocker
	stall        *poolapi.Stall
	barrierMoved bool
	turnFlags
}

// turnFlags say what of a job has to be written at the end of the turn.
type turnFlags struct {
	changed        bool
	droppedChanged bool
	imagesChanged  bool
	eventsRepeat   bool
}

// nextAttempt is the attempt that a pending task will get.
type nextAttempt struct{ task, number, retry, falseStarts int }

func newJob(stored *record.Job) *job {
	return &job{
		Progress: stored.Progress,
		uid:      stored.UID,
		grantor:  stored.Grantor,
		queued:   cmp.Or(stored.ReopenTime, stored.CreateTime),
		sched: sched.Job{
			Number:  stored.Number,
			Name:    stored.Name,
			Owner:   stored.Owner,
			Demand:  stored.Demand,
			Pending: stored.Tasks.Pending,
			Held:    stored.Held,
		},
	}
}

func (j *job) name() model.JobName { return j.sched.Name }

func (j *job) demand() *model.Demand { return &j.sched.Demand }

func (j *job) inPool() bool { return j.demand().Pool != "" }

// mayRerun reports whether a task of the job that has ended may still run again.
func (j *job) mayRerun() bool {
	isAbandoned := j.Tasks.Unexecuted > len(j.Dropped)
	hasBrokenGang := j.demand().IsGang() && j.Tasks.Failed > 0
	return j.State.Active() && !isAbandoned && !hasBrokenGang
}

// addRerun notes that an attempt's task is to run again.
func (j *job) addRerun(a *record.Attempt) {
	at, _ := slices.BinarySearchFunc(j.reruns, a.Task, func(r nextAttempt, task int) int { return task - r.task })
	next := nextAttempt{task: a.Task, number: a.Number + 1, retry: a.NextRetry, falseStarts: a.FalseStarts}
	j.reruns = slices.Insert(j.reruns, at, next)
}

// takeTask takes the pending task with the lowest index.
func (j *job) takeTask() nextAttempt {
	if last := len(j.reruns) - 1; last >= 0 {
		next := j.reruns[last]
		j.reruns = j.reruns[:last]
		return next
	}
	for j.IsDropped(j.NextTask) {
		j.NextTask++
	}
	next := nextAttempt{task: j.NextTask}
	j.NextTask++
	return next
}

// liveJob is nil for a job that has finished.
func (m *Machine) liveJob(number int64) *job {
	if j := m.jobs[number]; j != nil && !j.State.Finished() {
		return j
	}
	return nil
}

// updateJob passes a change of a job on to the scheduler, or finishes the job.
func (m *Machine) updateJob(j *job) {
	j.sched.Pending = j.Tasks.Pending
	j.sched.Held = j.Held
	m.needsPass = true
	if j.Tasks.Pending == 0 {
		m.closeWaits(j)
	}
	if j.Tasks.Pending+j.Tasks.Live() > 0 {
		m.cluster.Update(&j.sched)
	} else {
		m.finish(j)
	}
}

func (m *Machine) setState(j *job, state model.JobState) {
	m.addEvent(j, model.EventStatusChanged, explain.JobChanged(j.name(), j.State, state, j.Failure))
	j.State = state
	m.notifyOfJob(j)
}

// abandon gives up the tasks that wait.
func (m *Machine) abandon(j *job) {
	for _, r := range j.reruns {
		m.notifyOfTasks(j, r.task, r.task, model.TaskUnexecuted)
	}
	if j.Tasks.Pending > 0 {
		m.notifyOfTasks(j, j.NextTask, j.Tasks.Total()-1, model.TaskUnexecuted)
	}
	j.Tasks.Move(model.TaskPending, model.TaskUnexecuted, j.Tasks.Pending)
	j.reruns = nil
	m.markJob(j)
}

// fail ends a job that has no task to blame.
func (m *Machine) fail(j *job, reason model.Code, verdict string) {
	if j.Failure == "" {
		j.Cause = model.Cause(reason)
		j.Failure = verdict
	}
	m.abandon(j)
	m.updateJob(j)
}

func (m *Machine) finish(j *job) {
	changes := &m.turn.Changes
	switch {
	case j.State == model.JobDeleting:
		j.State = model.JobCancelled // The jobs that depend on it see this result.
		changes.DeletedJobs = append(changes.DeletedJobs, j.Number)
		changes.EndedOperations = append(changes.EndedOperations, j.Number)
	case j.State == model.JobCancelling:
		m.setState(j, model.JobCancelled)
		changes.EndedOperations = append(changes.EndedOperations, j.Number)
	case j.Tasks.Succeeded == j.Tasks.Total():
		m.setState(j, model.JobSucceeded)
	case j.Failure == "": // Its tasks were cancelled one by one.
		m.setState(j, model.JobCancelled)
	default:
		j.Reason = string(j.Cause)
		m.setState(j, model.JobFailed)
	}
	j.EndTime = m.now
	m.markJob(j)
	m.cluster.Remove(&j.sched)
	m.clearAlarm(j)
	m.forgetDependencies(j)
	m.tellDependants(j)
}
