package state

import (
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// Admit makes a stored job live. Jobs must be admitted in the order of their numbers.
type Admit struct {
	Job *record.Job
	// Attempts has the latest attempt of each task that is on a node or is to run again.
	Attempts []record.Attempt
	Results  Results
}

func (in Admit) apply(m *Machine) error {
	m.admit(in)
	return nil
}

func (m *Machine) admit(in Admit) *job {
	j := newJob(in.Job)
	j.sched.Forbidden = m.forbidden(j)
	j.sched.Early = j.demand().BeginTime.After(m.now)
	j.clientHeard = m.now
	m.jobs[j.Number] = j
	if j.inPool() {
		m.poolJobs[j.Number] = j
		m.turn.PoolsChanged = true
	}
	m.cluster.Add(&j.sched)

	if j.Tasks.Pending > 0 {
		j.addSkipped(in.Results.Skipped)
	}
	// Going backwards appends each rerun to a list that has the highest task first.
	for _, a := range slices.Backward(in.Attempts) {
		if a.State == model.TaskPending && j.Tasks.Pending > 0 {
			j.addRerun(&a)
		}
	}
	for _, a := range in.Attempts {
		if a.State != model.TaskPending {
			m.restoreAttempt(j, a)
		}
	}
	m.awaitDependencies(j, in.Results)
	m.setAlarm(j)
	m.updateJob(j)
	m.endIfNeverSatisfied(j)
	return j
}

func (m *Machine) restoreAttempt(j *job, stored record.Attempt) {
	n := m.nodes[stored.Node] // A node is removed only when it has no attempts.
	a := &attempt{Attempt: stored, job: j, node: n}
	if a.Prefetched {
		n.prefetched = append(n.prefetched, a)
	} else {
		m.occupySlot(a, a.AssignTime)
	}
	j.hostsOf(a.Task).restore(n, a.NodeIndex)
	a.attach()
}
