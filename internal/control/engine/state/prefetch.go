package state

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Between two short tasks, a slot would idle for a commit and a round trip. So a node is
// sent further attempts of such a job early, and each takes over a slot of its job when
// that comes free. Prefetching goes on only while the scheduler would decide the same. A
// node gives back what it has not started after a moment, so no other job waits longer than that.
const (
	prefetchPerSlot = 16
	prefetchPerNode = 32
	// A job must have so many successes in a row before its pace is trusted.
	minTimedTasks = 16
	// A job's last tasks are left to the scheduler, which knows where they would start first.
	lastTasks = 16
)

// pace is how long a job's tasks take.
type pace struct {
	timed int
	mean  time.Duration
	// config is the cluster file under which the scheduler last gave the job a slot.
	config *model.ClusterConfig
}

// add updates a moving average over about eight attempts.
func (p *pace) add(ended *attempt) {
	if ended.State != model.TaskSucceeded || ended.StartTime.IsZero() {
		p.timed = 0
		return
	}
	p.timed++
	took := ended.EndTime.Sub(ended.StartTime)
	p.mean += (took - p.mean) / time.Duration(min(p.timed, 8))
}

// hasInterchangeableTasks reports whether any of a demand's tasks can take over another's slot.
func hasInterchangeableTasks(d *model.Demand) bool {
	runsInOrder := d.Parallelism == 1
	holdsDevices := len(d.PerTask.Devices) > 0 || d.TakesWholeNodes()
	return d.Gang == 0 && !runsInOrder && !holdsDevices && d.Pool == ""
}

func (m *Machine) canPrefetch(j *job) bool {
	// A new cluster file may have lowered a limit, which only the scheduler checks.
	paceIsKnown := j.pace.timed >= minTimedTasks && j.pace.config == m.config
	hasMoreToStart := !j.Held && j.mayRerun() && j.Tasks.Pending > lastTasks
	return paceIsKnown && hasMoreToStart && hasInterchangeableTasks(j.demand()) && m.cluster.Unopposed(&j.sched)
}

func (m *Machine) acceptsPrefetch(n *node, j *job) bool {
	return n.State == model.NodeReady && n.hasFeaturesFor(j) && m.cluster.StaysOpen(&j.sched, &n.sched, m.now, agentproto.PrefetchTimeout)
}

// prefetch tops up the nodes on which attempts have ended in this turn.
func (m *Machine) prefetch() {
	for _, a := range m.turn.attempts {
		hasEnded := a.Outcome != nil
		if hasEnded && m.canPrefetch(a.job) && m.acceptsPrefetch(a.node, a.job) {
			m.topUp(a.job, a.node)
		}
	}
}

func (m *Machine) topUp(j *job, n *node) {
	slots, prefetched := n.countAttempts(j)
	// Each slot gets as many as it would run in a quarter of the time that the node keeps them.
	perSlot := int(agentproto.PrefetchTimeout / 4 / max(j.pace.mean, time.Millisecond))
	wanted := min(prefetchPerNode, slots*min(prefetchPerSlot, perSlot))
	for range min(wanted-prefetched, j.Tasks.Pending-lastTasks) {
		a := m.newAttempt(j, n, nil)
		a.Prefetched = true
		n.prefetched = append(n.prefetched, a)
		m.orderStart(a)
	}
	j.sched.Pending = j.Tasks.Pending
	m.cluster.Update(&j.sched)
}

// countAttempts counts a job's attempts on the node that have a slot, and those that wait for one.
func (n *node) countAttempts(j *job) (slots, prefetched int) {
	for _, a := range n.attempts {
		switch {
		case a.job != j:
		case a.Prefetched:
			prefetched++
		default:
			slots++
		}
	}
	return slots, prefetched
}

// vacate frees an attempt's slot, or hands it to the next attempt that waits for one.
func (m *Machine) vacate(a *attempt) {
	n := a.node
	if a.Prefetched {
		n.prefetched = slices.DeleteFunc(n.prefetched, func(other *attempt) bool { return other == a })
		return
	}
	m.cluster.End(a.slot, m.now)
	at := slices.IndexFunc(n.prefetched, func(other *attempt) bool { return other.job == a.job })
	if at < 0 {
		return
	}
	next := n.prefetched[at]
	n.prefetched = slices.Delete(n.prefetched, at, at+1)
	next.Prefetched = false
	m.occupySlot(next, m.now)
	m.markAttempt(next)
}

// occupySlot tells the scheduler of an attempt that it has not placed itself.
func (m *Machine) occupySlot(a *attempt, since time.Time) {
	a.slot = m.cluster.Restore(&a.job.sched, a.Task, &a.node.sched, since, m.now)
	if a.Stopping != "" {
		m.cluster.Stopping(a.slot, a.Stopping, m.now)
	}
}
