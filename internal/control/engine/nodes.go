package engine

import (
	"context"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
)

// Joiner is an agent that asks to be a node.
type Joiner = state.Join

// Join gives a node a new credential.
func (e *Engine) Join(ctx context.Context, j Joiner) error {
	return e.call(ctx, applying(j))
}

// Nodes lists the nodes by name.
func (e *Engine) Nodes(ctx context.Context) ([]model.Node, error) {
	return query(ctx, e, (*state.Machine).Nodes)
}

// Node describes one node.
func (e *Engine) Node(ctx context.Context, name string) (model.Node, error) {
	return e.nodeAfter(ctx, name, request{})
}

// PlannedJobs says, by the name of the node, which waiting job its free room is held for.
func (e *Engine) PlannedJobs(ctx context.Context) (map[string]model.PlannedJob, error) {
	return query(ctx, e, (*state.Machine).PlannedJobs)
}

func (e *Engine) nodeAfter(ctx context.Context, name string, r request) (model.Node, error) {
	return ask(ctx, e, r, func(m *state.Machine) (model.Node, error) { return m.Node(name) })
}

// Drain gives a node no new tasks. One that is down has its tasks requeued too.
func (e *Engine) Drain(ctx context.Context, name, reason, by string, down bool) (model.Node, error) {
	return e.nodeAfter(ctx, name, applying(state.Drain{Node: name, Reason: reason, By: by, Down: down}))
}

// Resume ends a drain.
func (e *Engine) Resume(ctx context.Context, name string) (model.Node, error) {
	return e.nodeAfter(ctx, name, applying(state.Resume{Node: name}))
}

// ClearDevice puts a device that was set aside back into use.
func (e *Engine) ClearDevice(ctx context.Context, name, device string) (model.Node, error) {
	return e.nodeAfter(ctx, name, applying(state.ClearDevice{Node: name, Device: device}))
}

// RemoveNode forgets a node that holds no tasks, and ends its agent.
func (e *Engine) RemoveNode(ctx context.Context, name string) error {
	return e.call(ctx, applying(state.RemoveNode{Node: name}))
}

// Excuse keeps a node's lease running while the server holds up one of its frames.
func (e *Engine) Excuse(ctx context.Context, name string) {
	if t, _ := e.currentTerm(); t != nil {
		_ = t.post(ctx, applying(state.Excuse{Node: name})) // A new term renews every lease anyway.
	}
}

// Connected reports whether a node's agent is connected to this engine now.
func (e *Engine) Connected(ctx context.Context, name string) bool {
	connected, _ := query(ctx, e, func(m *state.Machine) bool { return m.IsConnected(name) })
	return connected
}
