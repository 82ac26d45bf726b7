package state

import (
	"github.com/candor-batch/candor/internal/model"
)

func (m *Machine) findNode(name string) (*node, error) {
	n := m.nodes[name]
	if n == nil {
		return nil, model.NotFound.Errorf("node %q was not found", name)
	}
	return n, nil
}

// Drain gives a node no new tasks. One that is Down has its tasks requeued too.
type Drain struct {
	Node, Reason, By string
	Down             bool
}

func (in Drain) apply(m *Machine) error {
	n, err := m.findNode(in.Node)
	if err != nil {
		return err
	}
	n.DrainReason = in.Reason
	n.DrainedBy = in.By
	n.Down = in.Down
	if in.Down {
		for _, a := range n.sortedAttempts() {
			m.stop(a, model.StopRequeued)
		}
	}
	m.markNode(n)
	m.refreshNodeState(n)
	return nil
}

// Resume ends a drain, whether an admin's or the node's own. A node whose fault lasts drains itself again.
type Resume struct{ Node string }

func (in Resume) apply(m *Machine) error {
	n, err := m.findNode(in.Node)
	if err != nil {
		return err
	}
	m.orders(n).Resume = true
	return Drain{Node: in.Node}.apply(m)
}

// RemoveNode forgets a node that holds no tasks, and ends its agent.
type RemoveNode struct{ Node string }

func (in RemoveNode) apply(m *Machine) error {
	n, err := m.findNode(in.Node)
	if err != nil {
		return err
	}
	if len(n.attempts) > 0 {
		return model.FailedPrecondition.Errorf("node %s still holds tasks; drain it, and remove it once they have ended or it is lost", n.Name)
	}
	m.removeNode(n, "an admin has removed this node")
	return nil
}
