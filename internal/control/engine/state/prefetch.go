package state

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Between two short tasks, a slot would idle for a commit and a round trip. So a node is
// sent further attempts early, and each takes over a slot when that comes free. The tasks of
// an array take over from each other, and so do the one-task jobs that singles.go describes.
// Prefetching goes on only while the scheduler would decide the same. A node gives back what
// it has not started after a moment, so no other job waits longer than that.
const (
	prefetchPerSlot = 32
	prefetchPerNode = 64
	// A pace is trusted after so many successes in a row.
	minTimedTasks = 8
	// The last tasks in line are left to the scheduler, which knows where they would start first.
	lastTasks = 4
)

// pace is how long the tasks take that hand their slots to each other.
type pace struct {
	timed int
	mean  time.Duration
	// config is the cluster file under which the scheduler last gave one of them a slot.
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

// isKnownUnder is false for a new cluster file. That may have lowered a limit, which only the scheduler checks.
func (p *pace) isKnownUnder(config *model.ClusterConfig) bool {
	return p.timed >= minTimedTasks && p.config == config
}

// perSlot is how many attempts a slot would run in a quarter of the time that the node keeps them.
func (p *pace) perSlot() int {
	return min(prefetchPerSlot, int(agentproto.PrefetchTimeout/4/max(p.mean, time.Millisecond)))
}

// notePlacement is for a slot that the scheduler has given.
func (m *Machine) notePlacement(j *job, n *node) {
	if j.isSingle() {
		n.streak.follow(j, m.config)
	} else {
		j.pace.config = m.config
	}
}

// notePace is for an attempt that has ended.
func (a *attempt) notePace() {
	switch j := a.job; {
	case j.isSingle():
		a.node.streak.add(a)
	case j.parts() == nil: // Without a pace, no task is prefetched ahead of its counterpart.
		j.pace.add(a)
	}
}

// hasPlainSlots reports whether a demand's slots are no more than amounts of an own node, which another task can take over.
func hasPlainSlots(d *model.Demand) bool {
	holdsDevices := len(d.PerTask.Devices) > 0 || d.TakesWholeNodes()
	return d.Gang == 0 && !holdsDevices && d.Pool == ""
}

// sharesSlotsWith reports whether the attempts of two jobs take over each other's slots. The node
// acts on the answer, so that must not change while both have attempts.
func (j *job) sharesSlotsWith(other *job) bool {
	return j == other || j.isSingle() && other.isSingle() && j.sched.CountsAs(&other.sched)
}

func (m *Machine) canPrefetch(j *job) bool {
	runsInOrder := j.demand().Parallelism == 1
	isInterchangeable := hasPlainSlots(j.demand()) && !runsInOrder
	hasMoreToStart := !j.Held && j.mayRerun() && j.Tasks.Pending > lastTasks
	return j.pace.isKnownUnder(m.config) && hasMoreToStart && isInterchangeable && m.cluster.Unopposed(&j.sched)
}

func (m *Machine) acceptsPrefetch(n *node, j *job) bool {
	return n.State == model.NodeReady && n.hasFeaturesFor(j) && m.cluster.StaysOpen(&j.sched, &n.sched, m.now, agentproto.PrefetchTimeout)
}

// prefetch tops up the nodes on which attempts have ended in this turn.
func (m *Machine) prefetch() {
	for _, a := range m.turn.attempts {
		switch {
		case a.Outcome == nil:
		case a.job.isSingle():
			m.topUpSingles(a.node)
		case m.canPrefetch(a.job) && m.acceptsPrefetch(a.node, a.job):
			m.topUp(a.job, a.node)
		}
	}
}

func (m *Machine) topUp(j *job, n *node) {
	for range min(m.prefetchRoom(n, j, &j.pace), j.Tasks.Pending-lastTasks) {
		m.prefetchAttempt(j, n)
	}
}

// prefetchRoom is how many more attempts may wait on a node for the slots that a job shares.
func (m *Machine) prefetchRoom(n *node, j *job, p *pace) int {
	var slots, prefetched int
	for _, a := range n.attempts {
		isLong := a.State == model.TaskRunning && m.now.Sub(a.StartTime) > agentproto.PrefetchTimeout
		switch {
		case !a.job.sharesSlotsWith(j):
		case a.Prefetched:
			prefetched++
		case !isLong:
			slots++
		}
	}
	return min(prefetchPerNode, slots*p.perSlot()) - prefetched
}

func (m *Machine) prefetchAttempt(j *job, n *node) {
	a := m.newAttempt(j, n, nil)
	a.Prefetched = true
	n.prefetched = append(n.prefetched, a)
	m.orderStart(a)
	j.sched.Pending = j.Tasks.Pending
	m.cluster.Update(&j.sched)
}

// recall makes a node give back its prefetched attempts at once, since the scheduler might no longer start them.
func (m *Machine) recall(n *node) {
	if len(n.attempts) > 0 && !n.inPool() {
		m.orders(n).Recall = true
	}
}

// recallJob goes by the attempts' states, because only a node knows for sure which of them still wait for a slot.
func (m *Machine) recallJob(j *job) {
	for _, a := range j.live {
		if a.State == model.TaskAssigned {
			m.recall(a.node)
		}
	}
}

// sharedSlots counts the slots that a job shares on the node, and lists the other jobs that have or await them.
func (n *node) sharedSlots(j *job) (slots int, others []int64) {
	for _, a := range n.attempts {
		if !a.job.sharesSlotsWith(j) {
			continue
		}
		if !a.Prefetched {
			slots++
		}
		if a.job != j {
			others = append(others, a.Job)
		}
	}
	slices.Sort(others)
	return slots, others
}

// vacate frees an attempt's slot, or hands it to the next attempt that waits for one.
func (m *Machine) vacate(a *attempt) {
	n := a.node
	if a.Prefetched {
		n.prefetched = slices.DeleteFunc(n.prefetched, func(other *attempt) bool { return other == a })
		return
	}
	m.cluster.End(a.slot, m.now)
	at := slices.IndexFunc(n.prefetched, func(other *attempt) bool { return other.job.sharesSlotsWith(a.job) })
	if at < 0 {
		return
	}
	next := n.prefetched[at]
	n.prefetched = slices.Delete(n.prefetched, at, at+1)
	next.Prefetched = false
	m.occupySlot(next, m.now)
	m.cluster.Update(&next.job.sched)
	m.markAttempt(next)
}

// occupySlot tells the scheduler of an attempt that it has not placed itself.
func (m *Machine) occupySlot(a *attempt, since time.Time) {
	a.slot = m.cluster.Restore(&a.job.sched, a.Task, &a.node.sched, since, m.now)
	if a.Stopping != "" {
		m.cluster.Stopping(a.slot, a.Stopping, m.now)
	}
}
