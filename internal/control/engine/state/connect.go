package state

import (
	"bytes"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store/record"
)

// Join gives a node a new credential, and adds the node if it is new.
type Join struct {
	Name, AgentID  string
	CredentialHash []byte

	// These are set for a pool's machine, which serves one job.
	Job  int64
	Kind model.MachineKind
	Zone string
}

func (in Join) apply(m *Machine) error {
	n := m.nodes[in.Name]
	if n == nil {
		n = m.addNode(record.Node{Name: in.Name, Job: in.Job, Kind: in.Kind, Zone: in.Zone})
	}
	if n.Job != in.Job || n.isHeldAgainst(in.AgentID) {
		return model.AlreadyExists.Errorf("another agent already has the name %s: choose another --name, or stop that agent and run `candor node remove %[1]s`", in.Name)
	}
	n.AgentID = in.AgentID
	n.CredentialHash = in.CredentialHash
	m.markNode(n)
	m.refreshNodeState(n)
	return nil
}

// isHeldAgainst reports whether the node's name is in use by another agent. A name may be
// taken over while its agent is neither connected nor holds tasks.
func (n *node) isHeldAgainst(agentID string) bool {
	holdsTasks := len(n.attempts) > 0 && n.AgentID != ""
	return n.AgentID != agentID && (n.session != 0 || holdsTasks)
}

// Connect begins a session with an agent's first frame. It settles what the agent holds
// against what the engine has given it.
type Connect struct {
	Node           string
	Session        SessionID
	CredentialHash []byte
	Frame          *agentproto.FromAgent
}

func (in Connect) apply(m *Machine) error {
	n := m.nodes[in.Node]
	if n == nil || !bytes.Equal(n.CredentialHash, in.CredentialHash) {
		return model.Unauthenticated.Errorf("the credential is no longer that of node %s", in.Node)
	}
	hello := in.Frame.Hello
	if hello.Process == n.Process {
		m.hangUp(n)
	} else {
		m.dismiss(n, "another agent has connected as node "+n.Name+" with this one's credential; each node needs a data folder of its own")
	}
	if !n.hasReported() {
		m.cluster.AddNode(&n.sched)
	}
	n.session = in.Session
	n.lastHeard = m.now
	m.orders(n).Welcome = &agentproto.Welcome{Lease: model.Duration(m.lease), Heartbeat: model.Duration(m.heartbeat())}

	m.reconcile(n, hello)
	n.Process = hello.Process
	n.BootID = hello.BootID
	n.Left = in.Frame.Leaving && !n.inPool()
	// The state comes first, because the history has it beside each change of a device.
	n.Info = hello.Status.Info
	m.refreshNodeState(n)
	m.takeStatus(n, &hello.Status)
	m.orderReset(n)
	return nil
}

func (m *Machine) reconcile(n *node, hello *agentproto.Hello) {
	held := map[model.AttemptID]bool{}
	n.stale = map[model.AttemptID]bool{}
	for _, id := range hello.Attempts {
		held[id] = true
		if n.attempts[id] == nil {
			n.stale[id] = true
			m.orderStop(n, agentproto.Stop{Attempt: id, Reason: model.StopStale})
		}
	}
	for _, a := range n.sortedAttempts() {
		switch {
		case held[a.ID()]:
			if !n.Info.Has(model.FeatureSignals) { // This is still what the last agent has said.
				m.amend(a).Ignored = true
			}
			m.repeatOrders(a)
		case hello.Process == n.Process && a.State == model.TaskAssigned:
			m.resend(a)
		default:
			m.endForgotten(a, hello)
		}
	}
}

// repeatOrders is for an attempt that the agent holds, since orders may have been lost with the last connection.
func (m *Machine) repeatOrders(a *attempt) {
	m.repeatAmendments(a)
	if a.Stopping != "" {
		m.orderStop(a.node, a.stopOrder())
		return
	}
	m.sendImages(a)
	if a.Barrier != record.NoBarrier {
		a.firstBarrier = 0
		a.job.barrierMoved = true
		m.markJob(a.job)
	}
}

// resend is for an attempt whose assignment never arrived.
func (m *Machine) resend(a *attempt) {
	switch {
	case a.Stopping != "":
		m.end(a, model.Outcome{Stopped: a.Stopping}, m.now)
	case a.Prefetched || a.job.sched.Forbidden != nil || !a.node.hasFeaturesFor(a.job):
		m.end(a, model.Outcome{Stopped: model.StopUnused}, m.now)
	default:
		if a.Amendments != nil { // The assignment has the limit, and the signals have found nothing running.
			a.Amendments = nil
			m.markAttempt(a)
		}
		m.orderStart(a)
	}
}

// endForgotten is for an attempt that an earlier run of the agent had, and that this one does not know.
func (m *Machine) endForgotten(a *attempt, hello *agentproto.Hello) {
	n := a.node
	switch {
	case n.Left:
		m.giveUp(a, model.Outcome{Stopped: model.StopShutdown})
	case hello.BootID != n.BootID:
		m.giveUp(a, model.Outcome{ExitCode: model.ExitRebooted, Cause: model.CauseRebooted, Detail: "node " + n.Name + " was rebooted while the task ran"})
	case a.State == model.TaskAssigned: // An agent records a start on disk first, so this one has not begun.
		m.end(a, model.Outcome{Stopped: model.StopNodeFault, Detail: "the agent of node " + n.Name + " died before the task began"}, m.now)
	default:
		m.giveUp(a, model.Outcome{ExitCode: model.ExitNodeLost, Cause: model.CauseNodeLost, Detail: "the agent of node " + n.Name + " died while the task ran"})
	}
}

// Disconnect says that a session's connection is gone. The node's lease runs on.
type Disconnect struct {
	Node    string
	Session SessionID
}

func (in Disconnect) apply(m *Machine) error {
	if n := m.connectedNode(in.Node, in.Session); n != nil {
		n.session = 0
		m.refreshNodeState(n)
	}
	return nil
}

// connectedNode is nil if the session is no longer the node's.
func (m *Machine) connectedNode(name string, session SessionID) *node {
	if n := m.nodes[name]; n != nil && n.session == session {
		return n
	}
	return nil
}

// hangUp ends a node's session. Its agent will dial again.
func (m *Machine) hangUp(n *node) {
	m.orders(n).HangUp = true
	n.session = 0
}

// dismiss ends a node's agent.
func (m *Machine) dismiss(n *node, message string) {
	m.orders(n).Refusal = message
	n.session = 0
}
