package state

import (
	"errors"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// Update gives a live job a new demand.
type Update struct {
	Job  int64
	Name model.JobName // A refusal names the job, also if the Machine no longer has it.
	// Demand still has the revision that it was made from.
	Demand model.Demand
	// SetsLimit gives the time limit to the tasks that already run, too.
	SetsLimit bool
	// SetsAfter makes the job wait for the demand's dependencies afresh. Results are theirs.
	SetsAfter bool
	Results   Results
	// IsTrusted lets a task outlast the gap into which it was backfilled.
	IsTrusted bool

	What  string // This says in words what has changed.
	By    string
	Audit record.AuditEntry
}

// ErrOutdated refuses an Update that was made from an earlier revision of its job.
var ErrOutdated = errors.New("the job has changed meanwhile")

func (in Update) apply(m *Machine) error {
	j := m.liveJob(in.Job)
	if j == nil || !j.State.Active() {
		return model.FailedPrecondition.Errorf("job %s has ended or is being stopped, so it cannot be updated", in.Name.ID)
	}
	if err := in.check(j); err != nil {
		return err
	}
	var running []*attempt
	if in.SetsLimit {
		running = j.unstoppedAttempts()
	}
	if err := checkAmendable(running, "new time limit"); err != nil {
		return err
	}
	if err := in.checkLimit(m, j); err != nil {
		return err
	}

	m.audit(in.Audit)
	if in.SetsAfter {
		m.forgetDependencies(j)
		in.Demand.AfterIsLate = j.NextTask > 0
	}
	m.changeDemand(j, in.Demand, "Job is updated by "+in.By+": "+in.What+".")
	limit := model.Duration(m.cluster.TimeLimit(&j.sched))
	for _, a := range running {
		m.amend(a).TimeLimit = &limit
		m.orderLimit(a)
	}
	if in.SetsAfter {
		j.Met = nil
		m.awaitDependencies(j, in.Results)
		m.updateJob(j)
		m.endIfNeverSatisfied(j)
	}
	return nil
}

func (in Update) check(j *job) error {
	old := j.demand()
	refuse := func(why string) error { return model.FailedPrecondition.Errorf("job %s %s", in.Name.ID, why) }
	// Only a task that has had no attempt can wait for its counterpart.
	canAwait := j.NextTask == 0 || j.wasOnlyTakenBack() && !in.Demand.PairsTasks()
	switch {
	case in.Demand.Revision != old.Revision:
		return ErrOutdated
	case in.Demand.Queue != old.Queue && len(j.live) > 0:
		return refuse("has tasks on nodes, so its queue cannot be changed")
	case in.SetsAfter && !canAwait:
		return refuse("has started, so its dependencies cannot be changed")
	case !in.Demand.BeginTime.Equal(old.BeginTime) && j.Tasks.Pending == 0:
		return refuse("has started all of its tasks, so its beginTime cannot be changed")
	}
	return nil
}

// checkLimit refuses a longer time limit that would break a promise to the job or to others.
func (in Update) checkLimit(m *Machine, j *job) error {
	limit := m.cluster.TimeLimit(&sched.Job{Demand: in.Demand})
	if limit == m.cluster.TimeLimit(&j.sched) {
		return nil
	}
	refuse := func(why string) error {
		return model.FailedPrecondition.Errorf("with that time limit, job %s %s", in.Name.ID, why)
	}
	deadline := in.Demand.Deadline
	overrun := m.cluster.Overruns(&j.sched, limit)
	switch {
	case !deadline.IsZero() && j.Tasks.Pending > 0 && m.now.Add(limit).After(deadline):
		return refuse("could not end by its deadline")
	case overrun.Reservation != "":
		return refuse("would run into the reservation " + overrun.Reservation + ", which `candor reservations` shows")
	case overrun.Waiting != nil && !in.IsTrusted:
		return refuse("would delay a job that it was let in front of because it would end in time; only an admin of the whole cluster may allow that")
	}
	return nil
}

func (j *job) unstoppedAttempts() (attempts []*attempt) {
	for _, a := range valuesByKey(j.live) {
		if a.Stopping == "" {
			attempts = append(attempts, a)
		}
	}
	return attempts
}

// changeDemand replaces a live job's demand, and records an event. The job's attempts keep their time limits.
func (m *Machine) changeDemand(j *job, d model.Demand, event string) {
	j.sched.Early = d.BeginTime.After(m.now)
	m.cluster.Change(&j.sched, d, m.now)
	j.pace.config = nil // Prefetching would bypass a lower parallelism or priority.
	m.recallJob(j)
	m.saveDemand(j)
	m.addRepeatableEvent(j, event)
	m.setAlarm(j)
	m.updateJob(j)
}
