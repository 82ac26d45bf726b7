package engine

import (
	"cmp"
	"math"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store"
)

// attempt is one that holds a place on a node.
type attempt struct {
	store.Attempt
	job   *job
	node  *node
	place *sched.Task // nil while it is Ahead

	stopDetail string // why it is stopped, in words
	released   int    // one more than the last barrier that it was let through
	changed    bool
}

func (a *attempt) attach() {
	if a.job.live == nil {
		a.job.live = map[int]*attempt{}
	}
	a.job.live[a.Task], a.node.attempts[a.ID()] = a, a
}

func (a *attempt) detach() {
	delete(a.job.live, a.Task)
	delete(a.node.attempts, a.ID())
	if a.job.hosts.remove(a.NodeIndex); len(a.job.live) == 0 {
		a.job.hosts = hosts{}
	}
}

// within keeps a time of a node's clock between the attempt's last and now.
func (t *term) within(a *attempt, at time.Time) time.Time {
	if earliest := cmp.Or(a.StartTime, a.AssignTime); at.Before(earliest) {
		return earliest
	}
	if at.After(t.now) {
		return t.now
	}
	return at
}

func (t *term) started(a *attempt, at time.Time) {
	if a.State != model.TaskAssigned {
		return
	}
	j := a.job
	a.StartTime, a.State = t.within(a, at), model.TaskRunning
	t.moveTask(j, a.Task, model.TaskAssigned, model.TaskRunning)
	if j.State == model.JobScheduled {
		j.StartTime = t.now
		t.engine.Timings.Start(a.StartTime.Sub(j.created).Seconds())
		t.setState(j, model.JobRunning)
	}
	t.touchJob(j)
	t.touchAttempt(a)
}

// stop asks an attempt to end. It keeps its place until its node says that it has.
func (t *term) stop(a *attempt, reason model.StopReason) {
	if a.Stopping != "" {
		if reason == model.StopCancelled { // it is not to run again, whatever began its end
			a.Stopping = reason
			t.touchAttempt(a)
		}
		return
	}
	a.Stopping, t.stirred = reason, true
	if !a.Ahead {
		t.cluster.Stopping(a.place)
	}
	t.touchAttempt(a)
	t.orderStop(a.node, a.ID(), reason)
}

func (t *term) orderStop(n *node, id model.AttemptID, reason model.StopReason) {
	orders := t.orders(n)
	orders.Stop = append(orders.Stop, agentproto.Stop{Attempt: id, Reason: reason})
}

func (t *term) stopAll(j *job, reason model.StopReason) {
	for _, a := range j.live {
		t.stop(a, reason)
	}
}

// end records an attempt's outcome, and decides what becomes of its task.
func (t *term) end(a *attempt, outcome model.Outcome, at time.Time) {
	j := a.job
	outcome = a.countFalseStart(outcome)
	blameless := outcome.Stopped != "" && a.Stopping != model.StopDevice
	neverBegan := outcome.Stopped == model.StopUnused || outcome.Stopped == model.StopNodeFault
	outcome = a.amended(outcome)
	state := model.TaskPending
	switch {
	case outcome.Succeeded():
		state = model.TaskSucceeded
	case !j.goesOn() || a.Stopping == model.StopCancelled:
		state = model.TaskFailed
	case blameless && j.place.Demand.RefusesRequeue() && !neverBegan:
		state = model.TaskFailed
	case blameless:
		a.NextRetry = a.Retry
	case j.place.Demand.Retry.Retries(a.Retry, outcome.ExitCode):
		a.NextRetry = a.Retry + 1
		a.FalseStarts = 0
	default:
		state = model.TaskFailed
	}
	a.detach()
	t.vacate(a)
	t.record(a, state, outcome, t.within(a, at))
	j.pace.note(a)
	if blameless && outcome.Cause == model.CausePreempted && len(j.live) == 0 {
		t.addEvent(j, model.EventOperationalInfo, explain.TaskEnded(j.name().Location, &a.Attempt.Attempt))
	}
	if j.place.Demand.Barriers && state != model.TaskSucceeded {
		if t.stopAll(j, model.StopGang); state == model.TaskFailed {
			t.abandon(j)
		}
	}
	j.barrierMoved = j.place.Demand.Barriers
	t.update(j)
	if a.node.State == model.NodeDraining {
		t.judge(a.node)
	}
}

// amended adds what only the engine knows: for whom, or what fault, it was stopped.
func (a *attempt) amended(o model.Outcome) model.Outcome {
	switch {
	case o.Stopped == model.StopPreempted:
		detail := cmp.Or(a.stopDetail, "the task was preempted for a job of higher priority")
		return model.Outcome{ExitCode: model.ExitPreempted, Cause: model.CausePreempted, Detail: detail, Usage: o.Usage}
	case a.Stopping == model.StopDevice && !o.Succeeded():
		detail := cmp.Or(a.stopDetail, "a device of the task failed")
		return model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseDeviceFailed, Detail: detail, Usage: o.Usage}
	}
	return o
}

func (t *term) record(a *attempt, state model.TaskState, outcome model.Outcome, at time.Time) {
	j := a.job
	t.moveTask(j, a.Task, a.State, state)
	a.State, a.Outcome, a.EndTime = state, &outcome, at
	switch {
	case state == model.TaskPending:
		j.requeue(&a.Attempt)
	case state == model.TaskFailed && j.Failure == "" && outcome.Stopped != model.StopCancelled:
		j.Cause, j.Failure = outcome.Cause, explain.TaskVerdict(j.name().Location, &a.Attempt.Attempt)
	}
	t.touchJob(j)
	t.touchAttempt(a)
}

// openBarriers lets a job's tasks past the barriers that all of them have reached.
// A task that has succeeded is past them all.
func (t *term) openBarriers(j *job) {
	if !j.barrierMoved || j.Tasks.Pending > 0 {
		return
	}
	j.barrierMoved = false
	through := math.MaxInt
	for _, a := range j.live {
		if through = min(through, a.Barrier); a.Stopping != "" {
			return
		}
	}
	for _, a := range j.live {
		if a.released <= through {
			a.released = through + 1
			orders := t.orders(a.node)
			orders.Release = append(orders.Release, agentproto.Release{Attempt: a.ID(), Through: through})
		}
	}
}
