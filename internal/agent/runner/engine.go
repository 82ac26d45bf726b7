package runner

import (
	"context"
	"sync"

	"github.com/candor-batch/candor/internal/agent/container"
)

// engineLink holds the container engine once it has been reached, and until then the reason why not.
type engineLink struct {
	mu     sync.Mutex
	engine *container.Engine
	err    error
}

// Engine returns the node's container engine, or the reason why it has none.
func (n *Node) Engine() (*container.Engine, error) {
	n.engine.mu.Lock()
	defer n.engine.mu.Unlock()
	return n.engine.engine, n.engine.err
}

// reachEngine looks for the container engine, and removes what a dead supervisor has left in it.
func (n *Node) reachEngine(ctx context.Context) {
	engine, err := container.Connect(ctx, n.ID.String())
	if err == nil {
		if err := engine.RemoveAll(ctx); err != nil {
			n.Logger.Warn("could not remove the containers of an earlier supervisor", "error", err)
		}
	}
	n.engine.mu.Lock()
	defer n.engine.mu.Unlock()
	n.engine.engine = engine
	n.engine.err = err
}

// checkEngine says why no container can be started now, or returns nil.
func (n *Node) checkEngine(ctx context.Context) error {
	if engine, err := n.Engine(); err == nil {
		return engine.Ping(ctx)
	}
	n.reachEngine(ctx)
	_, err := n.Engine()
	return err
}

func (n *Node) closeEngine() {
	if engine, err := n.Engine(); err == nil {
		_ = engine.Close() // The next supervisor removes any container that is left.
	}
}
