package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/store/record"
)

// Operate begins a cancellation or a deletion. The operation is done once the job has no
// task left on any node.
type Operate struct {
	Operation record.Operation
	By        string
	Audit     record.AuditEntry // It is recorded unless the operation changes nothing.
}

func (in Operate) apply(m *Machine) error {
	op := in.Operation
	op.CreateTime = m.now
	isDeletion := op.Verb == record.VerbDelete
	changes := &m.turn.Changes
	m.turn.bytes += rowBytes

	j := m.liveJob(op.Job)
	if j == nil {
		op.EndTime = m.now
		changes.Operations = append(changes.Operations, op)
		if isDeletion {
			changes.DeletedJobs = append(changes.DeletedJobs, op.Job)
			m.audit(in.Audit)
		}
		return nil
	}
	changes.Operations = append(changes.Operations, op)
	if j.State.Active() {
		j.CancelledBy = in.By
	}
	switch {
	case isDeletion && j.State != model.JobDeleting:
		m.recordAction(j, "Job is deleted", in.By)
		m.audit(in.Audit)
		m.setState(j, model.JobDeleting)
		m.repeatStops(j)
	case j.State.Active():
		m.recordAction(j, "Job is cancelled", in.By)
		m.audit(in.Audit)
		m.setState(j, model.JobCancelling)
	}
	m.stopAll(j, model.StopCancelled)
	m.abandon(j)
	m.updateJob(j)
	return nil
}

// Hold keeps a job from starting more tasks, or lets it start them again.
type Hold struct {
	Job  int64
	Name model.JobName // A refusal names the job, also if the Machine no longer has it.
	Held bool
	By   string
}

func (in Hold) apply(m *Machine) error {
	j := m.liveJob(in.Job)
	switch {
	case j == nil || !j.State.Active():
		return model.FailedPrecondition.Errorf("job %s has ended or is being stopped, so it can be neither held nor released", in.Name.ID)
	case j.Held == in.Held:
		return nil
	case in.Held:
		m.recordAction(j, "Job is held", in.By)
		m.recallJob(j)
	default:
		m.recordAction(j, "Job is released", in.By)
	}
	j.Held = in.Held
	m.updateJob(j)
	return nil
}

// CancelTasks stops some tasks of a job for good, and lets the others go on.
type CancelTasks struct {
	Job   int64
	Tasks []int // They are in order, and each is there once.
	By    string
	Audit record.AuditEntry // It is recorded if any task is cancelled.
}

func (in CancelTasks) apply(m *Machine) error {
	j := m.liveJob(in.Job)
	if j == nil || !j.mayRerun() {
		return nil
	}
	if j.demand().Gang > 1 && !j.hasGangs() {
		return model.FailedPrecondition.Errorf("the tasks of job %s run together, so only the whole job can be cancelled", j.name().ID)
	}
	tasks := j.withGangs(in.Tasks)
	running := j.liveAmong(tasks)
	for _, task := range running {
		m.stop(j.live[task], model.StopCancelled)
	}
	waiting := j.takeWaiting(tasks)
	cancelled := slices.Concat(running, waiting)
	if len(cancelled) == 0 {
		return nil
	}
	slices.Sort(cancelled)
	j.CancelledBy = in.By
	m.recordAction(j, tasksAre(cancelled)+" cancelled", in.By)
	m.audit(in.Audit)
	if len(waiting) > 0 {
		m.drop(j, waiting)
	}
	return nil
}

// takeWaiting lists those of some tasks that are pending, and removes them from the reruns.
func (j *job) takeWaiting(tasks []int) []int {
	var waiting []int
	for _, task := range tasks {
		if task >= j.NextTask && task < j.Tasks.Total() && !j.IsDropped(task) {
			waiting = append(waiting, task)
		}
	}
	var others []nextAttempt
	for _, rerun := range j.reruns {
		if _, named := slices.BinarySearch(tasks, rerun.task); named {
			waiting = append(waiting, rerun.task)
		} else {
			others = append(others, rerun)
		}
	}
	j.reruns = others
	return waiting
}

func (m *Machine) drop(j *job, tasks []int) {
	for _, task := range tasks {
		m.moveTask(j, task, model.TaskPending, model.TaskUnexecuted)
	}
	j.Dropped = slices.Concat(j.Dropped, tasks)
	slices.Sort(j.Dropped)
	j.droppedChanged = true
	const bytesPerIndex = 8
	m.turn.bytes += bytesPerIndex * len(j.Dropped)
	m.markJob(j)
	m.updateJob(j)
}

// Requeue starts a live job's running tasks again, without using a retry.
type Requeue struct {
	Job   int64
	Tasks []int // Nil stands for all tasks.
	By    string
}

func (in Requeue) apply(m *Machine) error {
	j := m.liveJob(in.Job)
	var running []int
	switch {
	case j == nil:
	case in.Tasks == nil:
		running = slices.Sorted(maps.Keys(j.live))
	default:
		running = j.liveAmong(j.withGangs(in.Tasks))
	}
	if len(running) == 0 {
		return model.FailedPrecondition.Errorf("no such task of job %d is running", in.Job)
	}
	if j.demand().NoRequeue {
		return model.FailedPrecondition.Errorf("job %s was submitted as one that must not be requeued", j.name().ID)
	}
	if err := m.checkPermitted(j); err != nil {
		return err
	}
	m.recordAction(j, tasksAre(running)+" requeued", in.By)
	for _, task := range running {
		m.stop(j.live[task], model.StopRequeued)
	}
	return nil
}

// liveAmong lists those of some tasks that are on nodes.
func (j *job) liveAmong(tasks []int) []int {
	return slices.DeleteFunc(slices.Clone(tasks), func(task int) bool { return j.live[task] == nil })
}

// recordAction records who has stopped a job or run it again.
func (m *Machine) recordAction(j *job, what, user string) {
	m.addRepeatableEvent(j, what+" by "+user+".")
}

func (m *Machine) audit(entry record.AuditEntry) {
	m.turn.Changes.Audit = append(m.turn.Changes.Audit, entry)
	m.turn.bytes += rowBytes + len(entry.Detail)
}

// tasksAre begins a sentence about some tasks of a job.
func tasksAre(tasks []int) string {
	const mostNamed = 20
	switch {
	case len(tasks) == 1:
		return fmt.Sprintf("Task %d is", tasks[0])
	case len(tasks) > mostNamed:
		return fmt.Sprintf("%d tasks are", len(tasks))
	}
	return "Tasks " + indexes.Fold(tasks) + " are"
}
