package engine

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// job is a live job. Tasks that have never been assigned take no memory.
type job struct {
	store.Progress
	place   sched.Job
	uid     string
	grantor model.Grantor
	created time.Time
	alarm   time.Time // its entry in term.alarms, if it has one

	live   map[int]*attempt // by task
	reruns []rerun          // by task, the highest first
	hosts  hosts
	pace   pace

	ofPool       []model.Blocker // the provisioner's last report
	barrierMoved bool
	dropsMoved   bool
	changed      bool
}

// rerun is the next attempt of a task that waits to run again.
type rerun struct{ task, number, retry, falseStarts int }

func newJob(stored *store.Job) *job {
	return &job{
		Progress: stored.Progress, uid: stored.UID, grantor: stored.Grantor, created: stored.CreateTime,
		place: sched.Job{Number: stored.Number, Name: stored.Name, Owner: stored.Owner, Demand: stored.Demand},
	}
}

func (j *job) name() model.JobName { return j.place.Name }

func (j *job) inPool() bool { return j.place.Demand.Pool != "" }

// goesOn reports whether a task that has ended may still run again.
func (j *job) goesOn() bool {
	return j.State.Active() && j.Tasks.Unexecuted == len(j.Dropped) && (j.Tasks.Failed == 0 || !j.place.Demand.Barriers)
}

func (j *job) requeue(a *store.Attempt) {
	at, _ := slices.BinarySearchFunc(j.reruns, a.Task, func(r rerun, task int) int { return task - r.task })
	j.reruns = slices.Insert(j.reruns, at, rerun{a.Task, a.Number + 1, a.NextRetry, a.FalseStarts})
}

// takeTask is the pending task with the lowest index.
func (j *job) takeTask() (next rerun) {
	if last := len(j.reruns) - 1; last >= 0 {
		next, j.reruns = j.reruns[last], j.reruns[:last]
		return next
	}
	for j.IsDropped(j.NextTask) {
		j.NextTask++
	}
	j.NextTask++
	return rerun{task: j.NextTask - 1}
}

// update passes a change of a job on to the scheduler, or finishes the job.
func (t *term) update(j *job) {
	j.place.Pending, j.place.Held, t.stirred = j.Tasks.Pending, j.Held, true
	if j.Tasks.Pending == 0 {
		t.recordWaits(j, nil)
	}
	if j.Tasks.Pending+j.Tasks.Live() > 0 {
		t.cluster.Update(&j.place)
	} else {
		t.finish(j)
	}
}

func (t *term) setState(j *job, state model.JobState) {
	t.addEvent(j, model.EventStatusChanged, explain.JobChanged(j.name(), j.State, state, j.Failure))
	j.State = state
	t.notifyOfJob(j)
}

func (t *term) addEvent(j *job, kind, description string) {
	t.changes.AddJobEvent(j.Number, model.Event{Type: kind, Description: description, Time: t.now})
	t.touchJob(j)
}

// abandon gives up the tasks that wait.
func (t *term) abandon(j *job) {
	for _, r := range j.reruns {
		t.notifyOfTasks(j, r.task, r.task, model.TaskUnexecuted)
	}
	if j.Tasks.Pending > 0 {
		t.notifyOfTasks(j, j.NextTask, j.Tasks.Total()-1, model.TaskUnexecuted)
	}
	j.Tasks.Move(model.TaskPending, model.TaskUnexecuted, j.Tasks.Pending)
	j.reruns = nil
	t.touchJob(j)
}

// fail ends a job that has no task to blame.
func (t *term) fail(j *job, reason model.Code, verdict string) {
	if j.Failure == "" {
		j.Cause, j.Failure = model.Cause(reason), verdict
	}
	t.abandon(j)
	t.update(j)
}

func (t *term) finish(j *job) {
	switch was := j.State; {
	case was == model.JobDeleting:
		j.State = model.JobCancelled // for the jobs that depend on it
		t.changes.DeleteJob(j.Number)
		t.changes.EndOperations(j.Number, t.now)
	case was == model.JobCancelling:
		t.setState(j, model.JobCancelled)
		t.changes.EndOperations(j.Number, t.now)
	case j.Tasks.Succeeded == j.Tasks.Total():
		t.setState(j, model.JobSucceeded)
	case j.Failure == "": // tasks were cancelled one by one
		t.setState(j, model.JobCancelled)
	default:
		j.Reason = string(j.Cause)
		t.setState(j, model.JobFailed)
	}
	j.EndTime = t.now
	t.touchJob(j)
	t.cluster.Remove(&j.place)
	t.clearAlarms(j)
	t.forgetDependencies(j)
	t.tellDependants(j)
}

func (t *term) subject(j *job, seesAll bool) explain.Subject {
	return explain.Subject{Name: j.name(), UID: j.uid, Demand: &j.place.Demand, Config: t.config, Now: t.now, SeesAll: seesAll}
}
