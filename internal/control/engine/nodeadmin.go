package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Joiner is an agent that asks to be a node.
type Joiner struct {
	Name, AgentID  string
	CredentialHash []byte
	Job            int64 // that a VM was made for
	Zone           string
}

// Join gives a node a new credential. Another agent may take over a name only
// while that is neither connected nor holds tasks.
func (e *Engine) Join(ctx context.Context, j Joiner) error {
	return e.change(ctx, func(t *term) error {
		n := t.nodes[j.Name]
		switch {
		case n == nil:
			n = t.addNode(store.Node{Name: j.Name, Job: j.Job, Zone: j.Zone})
		case n.Job != j.Job, n.AgentID != j.AgentID && (n.session != nil || len(n.attempts) > 0 && n.AgentID != ""):
			return model.AlreadyExists.Errorf("another agent already has the name %s: choose another --name, or stop that agent and run `candor node remove %[1]s`", j.Name)
		}
		n.AgentID, n.CredentialHash = j.AgentID, j.CredentialHash
		t.touchNode(n)
		t.judge(n)
		return nil
	})
}

// Nodes lists the nodes by name.
func (e *Engine) Nodes(ctx context.Context) ([]model.Node, error) {
	return do(ctx, e, nil, func(t *term) []model.Node {
		nodes := make([]model.Node, 0, len(t.nodes))
		for _, n := range t.nodes {
			nodes = append(nodes, t.describe(n))
		}
		slices.SortFunc(nodes, func(a, b model.Node) int { return strings.Compare(a.Name, b.Name) })
		return nodes
	})
}

func (t *term) describe(n *node) model.Node {
	described := model.Node{
		Name: n.Name, NodeInfo: n.Info, State: n.State, Reason: n.Reason, Since: n.Since,
		Devices: n.Devices, Used: n.place.Used(), Tasks: len(n.attempts), DrainedBy: n.DrainedBy, Down: n.Down,
	}
	for _, a := range n.attempts {
		if a.Stopping != "" {
			described.Stopping++
		}
	}
	if j := t.jobs[n.Job]; j != nil {
		described.Job = j.name().String()
	} else if n.Job != 0 {
		described.Job = "a job that has ended"
	}
	return described
}

// changeNode changes a node, and describes it afterwards.
func (e *Engine) changeNode(ctx context.Context, name string, change func(*term, *node) error) (model.Node, error) {
	var n *node
	return do(ctx, e, func(t *term) error {
		if n = t.nodes[name]; n == nil {
			return model.NotFound.Errorf("node %q was not found", name)
		}
		return change(t, n)
	}, func(t *term) model.Node { return t.describe(n) })
}

// Node describes one node.
func (e *Engine) Node(ctx context.Context, name string) (model.Node, error) {
	return e.changeNode(ctx, name, func(*term, *node) error { return nil })
}

// Drain gives a node no new tasks. One that is down has its tasks requeued too.
func (e *Engine) Drain(ctx context.Context, name, reason, by string, down bool) (model.Node, error) {
	return e.changeNode(ctx, name, func(t *term, n *node) error {
		if n.DrainReason, n.DrainedBy, n.Down = reason, by, down; down {
			for _, a := range n.inOrder() {
				t.stop(a, model.StopRequeued)
			}
		}
		t.touchNode(n)
		t.judge(n)
		return nil
	})
}

// Resume ends a drain, an admin's or the node's own. A node whose fault lasts
// drains itself again.
func (e *Engine) Resume(ctx context.Context, name string) (model.Node, error) {
	return e.changeNode(ctx, name, func(t *term, n *node) error {
		n.DrainReason, n.DrainedBy, n.Down, t.orders(n).Resume = "", "", false, true
		t.touchNode(n)
		t.judge(n)
		return nil
	})
}

// ClearDevice puts a device that was set aside back into use.
func (e *Engine) ClearDevice(ctx context.Context, name, device string) (model.Node, error) {
	return e.changeNode(ctx, name, func(t *term, n *node) error { return t.clearDevice(n, device) })
}

// RemoveNode forgets a node that holds no tasks, and ends its agent.
func (e *Engine) RemoveNode(ctx context.Context, name string) error {
	_, err := e.changeNode(ctx, name, func(t *term, n *node) error {
		if len(n.attempts) > 0 {
			return model.FailedPrecondition.Errorf("node %s still holds tasks; drain it, and remove it once they have ended or it is lost", name)
		}
		t.removeNode(n, "an admin has removed this node")
		return nil
	})
	return err
}

// Connected reports whether a node's agent is connected to this engine now.
func (e *Engine) Connected(ctx context.Context, name string) bool {
	connected, _ := do(ctx, e, nil, func(t *term) bool { return t.nodes[name] != nil && t.nodes[name].session != nil })
	return connected
}
