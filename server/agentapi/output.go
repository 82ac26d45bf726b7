package agentapi

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/control/logs"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// excuseEvery is well within the shortest lease.
const excuseEvery = 200 * time.Millisecond

// storeOutput takes the output out of a frame and stores it. The node's heartbeats wait behind
// that frame, so the engine is told for as long as storing is slow, and when it fails.
// Otherwise a locked table or a full disk would cost the node its lease, and all of its tasks.
func (a *API) storeOutput(ctx context.Context, node string, frame *agentproto.FromAgent) (logs.Receipt, error) {
	stored := make(chan struct{})
	defer close(stored)
	slow := time.AfterFunc(excuseEvery, func() { a.excuseUntil(ctx, node, stored) })
	defer slow.Stop()

	receipt, err := a.Logs.Take(ctx, node, frame)
	if err != nil {
		a.Engine.Excuse(ctx, node)
	}
	return receipt, err
}

func (a *API) excuseUntil(ctx context.Context, node string, done <-chan struct{}) {
	for {
		a.Engine.Excuse(ctx, node)
		select {
		case <-time.After(excuseEvery):
		case <-done:
			return
		}
	}
}
