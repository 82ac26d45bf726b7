package agentapi

import (
	"context"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/control/logs"
)

// confirmAfter is how long an acknowledgement waits before the database is asked about its frame. On a
// busy connection, the next frame's write brings the answer, and the next orders carry the acknowledgement.
const confirmAfter = 10 * time.Millisecond

// heldAcks holds back the engine's acknowledgements on one connection until the output of
// their frames is durable, because the agent forgets whatever is acknowledged. The engine's
// other orders do not wait with them.
type heldAcks struct {
	logs    confirmer
	holding chan struct{} // receives when an acknowledgement is held back

	mu          sync.Mutex
	unconfirmed []frameReceipt // in the order of their frames
	given       uint64         // the engine's highest acknowledgement
	released    uint64         // the highest that has been let through
}

// confirmer is the part of logs.Service that knows what is durable.
type confirmer interface {
	TryConfirm(logs.Receipt) bool
	Flush(context.Context, logs.Receipt) error
}

type frameReceipt struct {
	batch   uint64
	receipt logs.Receipt
}

func newHeldAcks(service confirmer) *heldAcks {
	return &heldAcks{logs: service, holding: make(chan struct{}, 1)}
}

// add notes a frame, before the engine gets it.
func (h *heldAcks) add(batch uint64, receipt logs.Receipt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unconfirmed = append(h.unconfirmed, frameReceipt{batch, receipt})
}

// release takes an acknowledgement of the engine's, or 0. It returns the highest one that may be sent now, or 0.
func (h *heldAcks) release(ack uint64) uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.given = max(h.given, ack)
	for len(h.unconfirmed) > 0 && h.logs.TryConfirm(h.unconfirmed[0].receipt) {
		h.unconfirmed = h.unconfirmed[1:]
	}
	ack = h.given
	if first, ok := h.firstHeld(); ok {
		ack = max(first.batch, 1) - 1
		select {
		case h.holding <- struct{}{}:
		default:
		}
	}
	if ack <= h.released {
		return 0
	}
	h.released = ack
	return ack
}

// firstHeld is the first frame that the engine has acknowledged and that is not confirmed. It needs the lock.
func (h *heldAcks) firstHeld() (frameReceipt, bool) {
	if len(h.unconfirmed) == 0 || h.unconfirmed[0].batch > h.given {
		return frameReceipt{}, false
	}
	return h.unconfirmed[0], true
}

// next waits until an acknowledgement that no orders have carried may be sent, and returns it.
func (h *heldAcks) next(ctx context.Context) (uint64, error) {
	for {
		select {
		case <-h.holding:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		h.mu.Lock()
		first, ok := h.firstHeld()
		h.mu.Unlock()
		if !ok {
			continue
		}
		time.Sleep(confirmAfter)
		if err := h.logs.Flush(ctx, first.receipt); err != nil {
			return 0, err
		}
		if ack := h.release(0); ack != 0 {
			return ack, nil
		}
	}
}
