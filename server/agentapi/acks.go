package agentapi

import (
	"context"
	"sync"

	"github.com/candor-batch/candor/internal/control/logs"
)

// heldAcks holds back the engine's acknowledgements on one connection until the output of
// their frames is durable, because the agent forgets whatever is acknowledged. The engine's
// other orders do not wait with them.
type heldAcks struct {
	woken chan struct{}

	mu          sync.Mutex
	unconfirmed []frameReceipt // in the order of their frames
	held        uint64         // the highest acknowledgement that has had to wait
}

type frameReceipt struct {
	batch   uint64
	receipt logs.Receipt
}

func newHeldAcks() *heldAcks { return &heldAcks{woken: make(chan struct{}, 1)} }

// add notes a frame, before the engine gets it.
func (h *heldAcks) add(batch uint64, receipt logs.Receipt) {
	if receipt.IsDurable() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unconfirmed = append(h.unconfirmed, frameReceipt{batch, receipt})
}

// pass returns an acknowledgement if it may be sent now. Otherwise it keeps it for next, and returns 0.
func (h *heldAcks) pass(ack uint64) uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.unconfirmed) == 0 || h.unconfirmed[0].batch > ack {
		return ack
	}
	h.held = ack
	select {
	case h.woken <- struct{}{}:
	default:
	}
	return 0
}

// next waits for an acknowledgement that was kept, and returns it once its frames are confirmed.
func (h *heldAcks) next(ctx context.Context, confirm func(context.Context, logs.Receipt) error) (ack uint64, err error) {
	select {
	case <-h.woken:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	for {
		h.mu.Lock()
		ack, unconfirmed := h.held, h.unconfirmed
		h.mu.Unlock()
		if len(unconfirmed) == 0 || unconfirmed[0].batch > ack {
			return ack, nil
		}
		if err := confirm(ctx, unconfirmed[0].receipt); err != nil {
			return 0, err
		}
		h.mu.Lock()
		h.unconfirmed = h.unconfirmed[1:]
		h.mu.Unlock()
	}
}
