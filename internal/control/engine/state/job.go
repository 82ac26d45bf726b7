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
	reruns []nextAttempt    // These are the pending tasks below NextTask. The highest comes first.
	hosts  map[int]*hosts   // The key is a gang that has tasks on nodes.
	pace   pace

	starting   []nextAttempt // This is the rest of the gang that is being given its slots.
	incomplete map[int]bool  // These gangs may have only some of their members among the reruns.

	dependencies    *dependencies // It is nil once the job waits for no other.
	watchers        watchers
	lastStart       time.Time // This is when a task last started in this term.
	toldOfStart     bool      // This is what its dependants last heard of hasStarted.
	cancelledInVain bool      // A dependency that is out of reach is ending it.
	pastDeadline    bool
	clientHeard     time.Time // This is when its client last renewed it, or else when it was admitted.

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
type nextAttempt struct{ task, number, retry, falseStarts, unstarted int }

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
	hasBrokenGang := j.demand().IsGang() && !j.hasGangs() && j.Tasks.Failed > 0
	return j.State.Active() && !isAbandoned && !hasBrokenGang
}

// addRerun notes that an attempt's task is to run again.
func (j *job) addRerun(a *record.Attempt) {
	next := nextAttempt{task: a.Task, number: a.Number + 1, retry: a.NextRetry, falseStarts: a.FalseStarts, unstarted: a.Unstarted}
	if wasTakenBack(a) {
		next.unstarted++
	}
	j.reruns = slices.Insert(j.reruns, j.rerunPosition(a.Task), next)
	if !j.hasGangs() {
		return
	}
	if j.incomplete == nil {
		j.incomplete = map[int]bool{}
	}
	j.incomplete[j.gangOf(a.Task)] = true
}

// rerunPosition is where a task is, or would be, among the reruns.
func (j *job) rerunPosition(task int) int {
	at, _ := slices.BinarySearchFunc(j.reruns, task, func(r nextAttempt, task int) int { return task - r.task })
	return at
}

// takeTask takes the next task to start. The members of a gang follow each other.
func (j *job) takeTask() nextAttempt {
	if len(j.starting) == 0 {
		j.starting = j.takePart()
	}
	last := len(j.starting) - 1
	next := j.starting[last]
	j.starting = j.starting[:last]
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
	if j.State.Finished() { // An earlier step of the same change has ended it.
		return
	}
	m.keepDeadline(j)
	m.markUnsized(j)
	j.offerTasks(m.now)
	j.sched.Held = j.Held
	m.needsPass = true
	if j.Tasks.Pending == 0 {
		m.closeWaits(j)
	}
	if j.Tasks.Pending+j.Tasks.Live() > 0 {
		m.cluster.Update(&j.sched)
		m.tellOfStart(j)
	} else {
		m.finish(j)
	}
}

// offerTasks tells the scheduler how many tasks to place. While some parts are ready, it hears
// nothing of those that wait for their counterparts.
func (j *job) offerTasks(now time.Time) {
	regrouping, broughtBack := j.countIncomplete()
	j.sched.Regrouping = regrouping
	j.sched.Pending = j.Tasks.Pending + broughtBack
	if j.parts() == nil {
		return
	}
	j.sched.Awaits = j.awaits(now)
	if len(j.sched.Awaits) == 0 {
		j.sched.Pending -= j.gatedTasks()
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
	m.forgetDependencies(j)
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
	case j.Failure == "": // Its tasks were cancelled one by one, or for a dependency.
		if j.cancelledInVain {
			j.Reason = string(model.DependencyNeverSatisfied)
		}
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
