package state

import (
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store/record"
)

// Signal sends a signal to a job's running tasks.
type Signal struct {
	Job      int64
	Name     model.JobName // A refusal names the job, also if the Machine no longer has it.
	Tasks    []int         // They are in order. Nil stands for all tasks.
	Delivery model.Delivery
	By       string
	Audit    record.AuditEntry
}

// keptSignals is how many of an attempt's signals can wait for a node that is away.
const keptSignals = 16

func (in Signal) apply(m *Machine) error {
	j := m.liveJob(in.Job)
	var running []*attempt
	if j != nil {
		if in.Tasks != nil {
			in.Tasks = j.withGangs(in.Tasks)
		}
		running = slices.DeleteFunc(valuesByKey(j.live), func(a *attempt) bool { return !in.reaches(a) })
	}
	switch {
	case len(running) == 0 && in.Tasks == nil:
		return model.FailedPrecondition.Errorf("job %s has no running task to signal", in.Name.ID)
	case len(running) == 0:
		return model.FailedPrecondition.Errorf("no such task of job %s is running", in.Name.ID)
	}
	if err := checkAmendable(running, "signals"); err != nil {
		return err
	}
	var tasks []int
	for _, a := range running {
		tasks = append(tasks, a.Task)
		amendments := m.amend(a)
		surplus := max(0, len(amendments.Signals)+1-keptSignals)
		amendments.Signals = append(slices.Clone(amendments.Signals[surplus:]), in.Delivery)
		amendments.SignalCount++
		m.orderSignals(a, 1)
	}
	m.recordAction(j, tasksAre(tasks)+" sent "+in.Delivery.String(), in.By)
	m.audit(in.Audit)
	return nil
}

func (in Signal) reaches(a *attempt) bool {
	_, isNamed := slices.BinarySearch(in.Tasks, a.Task)
	waitsForSlot := a.Prefetched && a.State == model.TaskAssigned
	return (in.Tasks == nil || isNamed) && !waitsForSlot
}

// checkAmendable refuses an order that the node of some attempt would ignore.
func checkAmendable(attempts []*attempt, what string) error {
	for _, a := range attempts {
		isIgnored := a.Amendments != nil && a.Amendments.Ignored
		if isIgnored || !a.node.Info.Has(model.FeatureSignals) {
			task := fmt.Sprintf("task %d of job %s", a.Task, a.job.name().ID)
			return model.FailedPrecondition.Errorf("%s was started on node %s by an agent of an earlier release, which takes no %s", task, a.Node, what)
		}
	}
	return nil
}

// amend returns an attempt's amendments to be changed. They are a copy, since others may still read the old ones.
func (m *Machine) amend(a *attempt) *record.Amendments {
	amendments := &record.Amendments{}
	if a.Amendments != nil {
		*amendments = *a.Amendments
	}
	a.Amendments = amendments
	m.markAttempt(a)
	return amendments
}

// orderSignals sends the latest of an attempt's signals to its node.
func (m *Machine) orderSignals(a *attempt, count int) {
	all := a.Amendments
	orders := m.orders(a.node)
	for i, delivery := range all.Signals[len(all.Signals)-count:] {
		orders.Signal = append(orders.Signal, agentproto.Signal{Attempt: a.ID(), Seq: all.SignalCount - count + 1 + i, Delivery: delivery})
	}
}

func (m *Machine) orderLimit(a *attempt) {
	orders := m.orders(a.node)
	orders.Limit = append(orders.Limit, agentproto.Limit{Attempt: a.ID(), MaxRunDuration: *a.Amendments.TimeLimit})
}

// repeatAmendments sends all of an attempt's amendments again. Its node knows which it has had.
func (m *Machine) repeatAmendments(a *attempt) {
	if a.Amendments == nil {
		return
	}
	if a.Amendments.TimeLimit != nil {
		m.orderLimit(a)
	}
	m.orderSignals(a, len(a.Amendments.Signals))
}
