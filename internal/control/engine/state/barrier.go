package state

import (
	"math"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// reachBarrier notes that an attempt waits at the runnable with an index.
func (m *Machine) reachBarrier(a *attempt, runnable int) {
	if runnable <= a.Barrier {
		return
	}
	a.Barrier = runnable
	a.job.barrierMoved = true
	m.markAttempt(a)
	m.markJob(a.job)
}

// leaveGang follows the end of a gang's task. Unless it has succeeded, the others would wait for
// it for ever and hold their nodes meanwhile, so they are stopped. If it is to run again, they
// are too, and all start together once the last has ended.
func (m *Machine) leaveGang(j *job, state model.TaskState) {
	j.barrierMoved = j.demand().Barriers
	if state != model.TaskSucceeded {
		m.stopAll(j, model.StopGang)
	}
	if state == model.TaskFailed {
		m.abandon(j)
	}
}

// openBarriers lets a job's tasks past the barriers that all of them have reached.
// A task that has succeeded is past them all.
func (m *Machine) openBarriers(j *job) {
	if !j.barrierMoved || j.Tasks.Pending > 0 {
		return
	}
	j.barrierMoved = false
	through := math.MaxInt
	for _, a := range j.live {
		if a.Stopping != "" {
			return
		}
		through = min(through, a.Barrier)
	}
	if through < 0 {
		return
	}
	for _, a := range valuesByKey(j.live) {
		if a.firstBarrier <= through {
			a.firstBarrier = through + 1
			orders := m.orders(a.node)
			orders.Release = append(orders.Release, agentproto.Release{Attempt: a.ID(), Through: through})
		}
	}
}
