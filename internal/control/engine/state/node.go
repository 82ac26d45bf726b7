package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

type node struct {
	record.Node
	sched sched.Node // The scheduler has it once the agent has said what the node holds.

	attempts   map[model.AttemptID]*attempt
	prefetched []*attempt               // These attempts wait for a slot. The oldest comes first.
	stale      map[model.AttemptID]bool // These were given up here, but may still run there.
	streak     streak

	session   SessionID
	lastHeard time.Time // It is zero once the node is lost.
	asked     usersQuestion
	changed   bool

	resetOrderedIn SessionID // The pending reset has been ordered in this session.
}

func (n *node) hasReported() bool { return n.Process != "" }

// inPool reports whether the node is a VM or a pod, which serves one job at a time.
func (n *node) inPool() bool { return n.Job != 0 }

func (n *node) isLost() bool { return n.lastHeard.IsZero() }

// isPaused reports whether the node is drained only for reasons that pass with nobody acting.
func (n *node) isPaused() bool {
	isDrained := n.State == model.NodeDraining || n.State == model.NodeDrained
	if !isDrained || n.DrainReason != "" {
		return false
	}
	if n.Info.Fault != "" {
		return n.Info.FaultKind.Passes()
	}
	return len(n.stale) > 0
}

// hasFeaturesFor repeats a check of the scheduler's, for the attempts that start without asking it.
func (n *node) hasFeaturesFor(j *job) bool {
	if n.inPool() {
		return !n.isTooOldFor(j)
	}
	lacks := func(f model.Feature) bool { return !n.Info.Has(f) }
	return !slices.ContainsFunc(j.demand().Features, lacks)
}

// isTooOldFor reports whether the node's agent is of a release that would run a job wrongly.
func (n *node) isTooOldFor(j *job) bool {
	needsUpgrade := func(f model.Feature) bool { return f.ComesWithRelease() && !n.Info.Has(f) }
	return slices.ContainsFunc(j.demand().Features, needsUpgrade)
}

// upgradeReason drains a pool's machine whose agent is too old for its job. The scheduler takes
// such a machine's features for granted, and nobody upgrades its agent, so its pool must replace it.
func (m *Machine) upgradeReason(n *node) string {
	if j := m.jobs[n.Job]; j != nil && n.isTooOldFor(j) {
		return "its agent is of an earlier release, so it is being replaced"
	}
	return ""
}

// sortedAttempts lists the node's attempts by job and task.
func (n *node) sortedAttempts() []*attempt {
	return slices.SortedFunc(maps.Values(n.attempts), func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Task, b.Task))
	})
}

func (m *Machine) addNode(stored record.Node) *node {
	n := &node{Node: stored, attempts: map[model.AttemptID]*attempt{}}
	n.sched = sched.Node{Name: n.Name, Job: n.Job}
	if n.State != model.NodeLost {
		n.lastHeard = m.now
	}
	m.nodes[n.Name] = n
	if n.hasReported() {
		m.cluster.AddNode(&n.sched)
		m.updateNode(n)
	}
	return n
}

// updateNode passes a change of a node on to the scheduler.
func (m *Machine) updateNode(n *node) {
	n.sched.Info = n.Info
	n.sched.Devices = n.Devices
	n.sched.State = n.State
	n.sched.Reason = n.Reason
	n.sched.Since = n.Since
	n.sched.Paused = n.isPaused()
	n.sched.Drained = n.DrainReason != ""
	n.sched.Withheld = n.Idle != nil || n.Reset != ""
	m.cluster.NodeChanged(&n.sched)
	n.streak.pace.config = nil // Only the scheduler knows whether the node still suits those jobs.
	if n.State != model.NodeReady {
		m.recall(n)
	}
	m.needsPass = true
}

// removeNode forgets a node that has no attempts, and ends its agent with a message.
func (m *Machine) removeNode(n *node, message string) {
	m.dismiss(n, message)
	if n.hasReported() {
		m.cluster.RemoveNode(&n.sched)
	}
	delete(m.nodes, n.Name)
	changes := &m.turn.Changes
	changes.RemovedNodes = append(changes.RemovedNodes, n.Name)
	changes.NodeHistory = slices.DeleteFunc(changes.NodeHistory, func(c NodeChange) bool { return c.Node == n.Name })
	m.markNode(n)
	m.needsPass = true
}

// renewLeases gives every node a whole lease, so that an absence of the engine fails no job.
func (m *Machine) renewLeases() {
	for _, n := range m.nodes {
		if !n.isLost() {
			n.lastHeard = m.now
		}
	}
}

// refreshNodeState brings a node's state up to date, and gives up its tasks if its lease is over.
func (m *Machine) refreshNodeState(n *node) {
	if !n.isLost() && m.now.Sub(n.lastHeard) > m.lease {
		m.loseNode(n)
	}
	state, reason := m.stateOf(n)
	if state == n.State && reason == n.Reason {
		return
	}
	if state != n.State {
		n.Since = m.now
	}
	n.State = state
	n.Reason = reason
	if state == model.NodeNotResponding && !n.hasReported() { // Every new node is so for a moment, which is no part of its history.
		m.markNode(n)
		return
	}
	m.addNodeHistory(n, reason)
}

func (m *Machine) loseNode(n *node) {
	n.lastHeard = time.Time{}
	m.hangUp(n)
	if n.Left {
		m.giveUpAll(n, model.Outcome{Stopped: model.StopShutdown})
		return
	}
	detail := fmt.Sprintf("node %s was silent for its whole lease of %v", n.Name, m.lease)
	m.giveUpAll(n, model.Outcome{ExitCode: model.ExitNodeLost, Cause: model.CauseNodeLost, Detail: detail})
}

func (m *Machine) addNodeHistory(n *node, what string) {
	change := model.NodeChange{Time: m.now, State: n.State, Reason: what}
	m.turn.Changes.NodeHistory = append(m.turn.Changes.NodeHistory, NodeChange{Node: n.Name, NodeChange: change})
	m.turn.bytes += rowBytes + len(what)
	m.markNode(n)
	m.updateNode(n)
}

// missedHeartbeats is how many heartbeats may be missing before a node gets no more tasks.
const missedHeartbeats = 3

func (m *Machine) stateOf(n *node) (state model.NodeState, reason string) {
	if state, reason := m.absenceOf(n); state != "" {
		if n.DrainReason != "" {
			reason += ", and it is drained: " + n.DrainReason
		}
		return state, reason
	}
	drainReason := cmp.Or(n.DrainReason, n.ResetError, n.Info.Fault, m.upgradeReason(n))
	switch {
	case len(n.stale) > 0:
		return model.NodeDraining, cmp.Or(drainReason, "it is ending tasks that were given up while it was away")
	case drainReason == "":
		return model.NodeReady, n.withheldReason()
	case len(n.attempts) > 0:
		return model.NodeDraining, drainReason
	}
	return model.NodeDrained, drainReason
}

// absenceOf says in which way a node's agent is away. The state is empty if it is there.
func (m *Machine) absenceOf(n *node) (state model.NodeState, reason string) {
	switch {
	case n.Left:
		return model.NodeStopped, "its agent was shut down"
	case n.isLost():
		return model.NodeLost, "its agent was silent for the whole lease"
	case !n.hasReported():
		return model.NodeNotResponding, "its agent has joined, and has yet to connect"
	case n.session == 0:
		return model.NodeNotResponding, "its agent is not connected"
	case m.now.Sub(n.lastHeard) > missedHeartbeats*m.heartbeat():
		return model.NodeNotResponding, "its agent is silent"
	}
	return "", ""
}
