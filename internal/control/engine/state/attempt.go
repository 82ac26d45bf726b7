package state

import (
	"cmp"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store/record"
)

// attempt is one that has been given to a node, and has not ended.
type attempt struct {
	record.Attempt
	job  *job
	node *node
	slot *sched.Task // It is nil while the attempt is prefetched.

	stopDetail   string // This says in words why it is being stopped.
	firstBarrier int    // It has been let through all barriers before this runnable.
	changed      bool
}

func (a *attempt) attach() {
	if a.job.live == nil {
		a.job.live = map[int]*attempt{}
	}
	a.job.live[a.Task] = a
	a.node.attempts[a.ID()] = a
}

func (a *attempt) detach() {
	delete(a.job.live, a.Task)
	delete(a.node.attempts, a.ID())
	a.job.leaveHost(a)
}

// clamp keeps a time from a node's clock between the attempt's last event and now.
func (m *Machine) clamp(a *attempt, at time.Time) time.Time {
	if earliest := cmp.Or(a.StartTime, a.AssignTime); at.Before(earliest) {
		return earliest
	}
	if at.After(m.now) {
		return m.now
	}
	return at
}

func (m *Machine) started(a *attempt, at time.Time) {
	if a.State != model.TaskAssigned {
		return
	}
	j := a.job
	a.StartTime = m.clamp(a, at)
	a.State = model.TaskRunning
	j.lastStart = later(j.lastStart, a.StartTime)
	m.moveTask(j, a.Task, model.TaskAssigned, model.TaskRunning)
	if j.State == model.JobQueued { // It was prefetched.
		m.setState(j, model.JobScheduled)
	}
	if j.State == model.JobScheduled {
		j.StartTime = m.now
		m.turn.StartDelays = append(m.turn.StartDelays, a.StartTime.Sub(j.queued))
		m.setState(j, model.JobRunning)
	}
	m.markJob(j)
	m.markAttempt(a)
	m.tellOfTask(j, a.Task, resultOf(&a.Attempt))
	m.tellOfStart(j)
}

// isFinal reports whether a task that is stopped for a reason is not to run again, whatever began its end.
func isFinal(reason model.StopReason) bool {
	return reason == model.StopCancelled || reason == model.StopDeadline || isForClient(reason)
}

// stop asks an attempt to end. It keeps its slot until its node says that it has ended.
func (m *Machine) stop(a *attempt, reason model.StopReason) {
	if a.Stopping != "" {
		if isFinal(reason) && a.Stopping != model.StopCancelled {
			a.Stopping = reason
			m.markAttempt(a)
		}
		return
	}
	a.Stopping = reason
	m.needsPass = true
	if !a.Prefetched {
		m.cluster.Stopping(a.slot, reason, m.now)
	}
	m.markAttempt(a)
	m.orderStop(a.node, a.stopOrder())
}

func (a *attempt) stopOrder() agentproto.Stop {
	return agentproto.Stop{Attempt: a.ID(), Reason: a.Stopping, DropOutputs: a.job.State == model.JobDeleting}
}

func (m *Machine) orderStop(n *node, stop agentproto.Stop) {
	orders := m.orders(n)
	orders.Stop = append(orders.Stop, stop)
}

// repeatStops tells the attempts that are stopping already that their job is now being deleted.
func (m *Machine) repeatStops(j *job) {
	for _, a := range valuesByKey(j.live) {
		if a.Stopping != "" {
			m.orderStop(a.node, a.stopOrder())
		}
	}
}

func (m *Machine) stopAll(j *job, reason model.StopReason) {
	for _, a := range valuesByKey(j.live) {
		m.stop(a, reason)
	}
}

// end records an attempt's outcome, and decides what becomes of its task.
func (m *Machine) end(a *attempt, reported model.Outcome, at time.Time) {
	j := a.job
	if a.Stopping == model.StopRequeued && reported.Stopped == "" { // A script may exit as soon as it has asked for the requeue.
		reported = model.Outcome{Stopped: model.StopRequeued, Usage: reported.Usage}
	}
	reported = a.countFalseStart(reported)
	outcome := a.withStopDetail(reported)
	state := a.decideRerun(reported, outcome)
	a.detach()
	m.vacate(a)
	m.recordEnd(a, state, outcome, m.clamp(a, at))
	a.notePace()
	if reported.Stopped == model.StopPreempted && a.isBlameless(reported) && len(j.live) == 0 {
		m.addRepeatableEvent(j, explain.TaskEnded(j.name().Location, &a.Attempt.Attempt))
	}
	if j.wasOnlyTakenBack() { // Its queue's limit on waiting holds again.
		m.setAlarm(j)
	}
	if j.demand().IsGang() {
		m.leaveGang(a)
	}
	m.tellOfTask(j, a.Task, resultOf(&a.Attempt))
	m.updateJob(j)
	if a.node.State == model.NodeDraining {
		m.refreshNodeState(a.node)
	}
}

// isBlameless reports whether Candor ended the attempt for a reason that is not the task's.
func (a *attempt) isBlameless(reported model.Outcome) bool {
	return reported.Stopped != "" && a.Stopping != model.StopDevice
}

// decideRerun returns the state in which an attempt leaves its task. If that is PENDING, it
// also sets the retry that the next attempt will have.
func (a *attempt) decideRerun(reported, outcome model.Outcome) model.TaskState {
	d := a.job.demand()
	neverBegan := reported.Stopped == model.StopUnused || reported.Stopped == model.StopNodeFault
	switch {
	case outcome.Succeeded():
		return model.TaskSucceeded
	case !a.job.mayRerun() || isFinal(a.Stopping):
		return model.TaskFailed
	case a.job.hasGangs() && a.job.startsAgain(a.job.gangOf(a.Task)):
		a.NextRetry = a.Retry
		return model.TaskPending
	case a.job.hasGangs() && a.Stopping == model.StopGang:
		return model.TaskFailed
	case a.isBlameless(reported) && d.NoRequeue && (!neverBegan || d.GangSize > 1): // Other members may have begun.
		return model.TaskFailed
	case a.isBlameless(reported):
		a.NextRetry = a.Retry
		return model.TaskPending
	case d.Retry.Retries(a.Retry, outcome.ExitCode):
		a.NextRetry = a.Retry + 1
		a.FalseStarts = 0
		return model.TaskPending
	}
	return model.TaskFailed
}

// withStopDetail adds what only the engine knows: for which job, or for what fault, the attempt was stopped.
func (a *attempt) withStopDetail(o model.Outcome) model.Outcome {
	switch {
	case a.Stopping == model.StopCancelled && o.Stopped != "": // Its node may have had an earlier reason to stop it.
		o.Stopped = model.StopCancelled
	case a.Stopping == model.StopDeadline && o.Stopped != "":
		detail := explain.StoppedAtDeadline(a.job.demand())
		return model.Outcome{ExitCode: model.ExitTimeout, Cause: model.CauseDeadline, Detail: detail, Usage: o.Usage}
	case isForClient(a.Stopping) && o.Stopped != "":
		return a.clientsOutcome(o.Usage)
	case o.Stopped == model.StopPreempted:
		detail := cmp.Or(a.stopDetail, "the task was preempted for a job of higher priority")
		return model.Outcome{ExitCode: model.ExitPreempted, Cause: model.CausePreempted, Detail: detail, Usage: o.Usage}
	case a.Stopping == model.StopDevice && !o.Succeeded(), o.Stopped == model.StopDevice:
		detail := cmp.Or(a.stopDetail, "a device of the task failed")
		return model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseDeviceFailed, Detail: detail, Usage: o.Usage}
	}
	return o
}

func (m *Machine) recordEnd(a *attempt, state model.TaskState, outcome model.Outcome, at time.Time) {
	j := a.job
	m.moveTask(j, a.Task, a.State, state)
	a.State = state
	a.Outcome = &outcome
	a.EndTime = at
	switch {
	case state == model.TaskPending:
		j.addRerun(&a.Attempt)
	case state == model.TaskFailed && outcome.Stopped == model.StopCancelled:
		j.Tasks.Cancelled++
	case state == model.TaskFailed && j.Failure == "":
		j.Cause = outcome.Cause
		j.Failure = explain.TaskVerdict(j.name().Location, &a.Attempt.Attempt)
	}
	m.turn.bytes += len(outcome.Detail) + len(outcome.RunnableName)
	m.markJob(j)
	m.markAttempt(a)
}
