package state

import (
	"maps"
	"math"
	"slices"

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

// openBarriers lets the tasks of each gang past the barriers that all of them have reached.
func (m *Machine) openBarriers(j *job) {
	if !j.barrierMoved || !j.hasGangs() && j.Tasks.Pending > 0 {
		return
	}
	j.barrierMoved = false
	for _, gang := range slices.Sorted(maps.Keys(j.hosts)) {
		m.openBarriersOf(j.members(gang))
	}
}

// openBarriersOf takes the members that are on nodes. One that has succeeded is past all barriers.
func (m *Machine) openBarriersOf(members []*attempt) {
	through := math.MaxInt
	for _, a := range members {
		if a.Stopping != "" {
			return
		}
		through = min(through, a.Barrier)
	}
	if through < 0 {
		return
	}
	for _, a := range members {
		if a.firstBarrier <= through {
			a.firstBarrier = through + 1
			orders := m.orders(a.node)
			orders.Release = append(orders.Release, agentproto.Release{Attempt: a.ID(), Through: through})
		}
	}
}
