package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

type node struct {
	store.Node
	place    sched.Node // in the cluster once the agent has said what the node has
	attempts map[model.AttemptID]*attempt
	ahead    []*attempt               // those of them that wait for a place, oldest first
	stale    map[model.AttemptID]bool // given up here, but maybe still running there

	session *Session  // nil while it is not connected
	heard   time.Time // zero once it is lost
	changed bool
}

func (n *node) hasReported() bool { return n.Process != "" }

func (t *term) addNode(stored store.Node) *node {
	n := &node{Node: stored, attempts: map[model.AttemptID]*attempt{}}
	if n.State != model.NodeLost {
		n.heard = t.now
	}
	t.nodes[n.Name] = n
	if n.place.Name, n.place.Job = n.Name, n.Job; n.hasReported() {
		t.cluster.AddNode(&n.place)
		t.updateNode(n)
	}
	return n
}

// updateNode passes a change of a node on to the scheduler.
func (t *term) updateNode(n *node) {
	p := &n.place
	p.Info, p.Devices, p.State, p.Reason, p.Since = n.Info, n.Devices, n.State, n.Reason, n.Since
	t.cluster.NodeChanged(p)
	t.stirred = true
}

func (t *term) removeNode(n *node, farewell string) {
	t.dismiss(n, farewell)
	if n.hasReported() {
		t.cluster.RemoveNode(&n.place)
	}
	delete(t.nodes, n.Name)
	t.changes.RemoveNode(n.Name)
	t.touchNode(n)
	t.stirred = true
}

// renewLeases gives every node a whole lease, so that an absence of the engine
// fails no job.
func (t *term) renewLeases() {
	for _, n := range t.nodes {
		if !n.heard.IsZero() {
			n.heard = t.now
		}
	}
}

// judge brings a node's state up to date, and gives up its tasks if it is lost.
func (t *term) judge(n *node) {
	if !n.heard.IsZero() && t.now.Sub(n.heard) > t.engine.Lease {
		n.heard = time.Time{}
		t.hangUp(n)
		outcome := model.Outcome{
			ExitCode: model.ExitNodeLost, Cause: model.CauseNodeLost,
			Detail: fmt.Sprintf("node %s was silent for its whole lease of %v", n.Name, t.engine.Lease),
		}
		if n.Left {
			outcome = model.Outcome{Stopped: model.StopShutdown}
		}
		t.endAll(n, outcome)
	}
	state, reason := t.stateOf(n)
	if state == n.State && reason == n.Reason {
		return
	}
	n.State, n.Reason, n.Since = state, reason, t.now
	t.noteNode(n, reason)
}

func (t *term) noteNode(n *node, what string) {
	t.changes.AddNodeChange(n.Name, model.NodeChange{Time: t.now, State: n.State, Reason: what})
	t.touchNode(n)
	t.updateNode(n)
}

// missedBeats is how many heartbeats may be missing before a node gets no more tasks.
const missedBeats = 3

func (t *term) stateOf(n *node) (model.NodeState, string) {
	drain := cmp.Or(n.DrainReason, n.Info.Fault)
	switch {
	case n.Left:
		return model.NodeStopped, "its agent was shut down"
	case n.heard.IsZero():
		return model.NodeLost, "its agent was silent for the whole lease"
	case n.session == nil:
		return model.NodeNotResponding, "its agent is not connected"
	case t.now.Sub(n.heard) > missedBeats*t.engine.heartbeat():
		return model.NodeNotResponding, "its agent is silent"
	case len(n.stale) > 0:
		return model.NodeDraining, cmp.Or(drain, "it is ending tasks that were given up while it was away")
	case drain == "":
		return model.NodeReady, ""
	case len(n.attempts) > 0:
		return model.NodeDraining, drain
	}
	return model.NodeDrained, drain
}

// inOrder lists a node's attempts in a fixed order, which a map does not have.
func (n *node) inOrder() []*attempt {
	all := make([]*attempt, 0, len(n.attempts))
	for _, a := range n.attempts {
		all = append(all, a)
	}
	slices.SortFunc(all, func(a, b *attempt) int { return cmp.Or(cmp.Compare(a.Job, b.Job), a.Task-b.Task) })
	return all
}

func (t *term) endAll(n *node, outcome model.Outcome) {
	for _, a := range n.inOrder() {
		t.giveUp(a, outcome)
	}
}
