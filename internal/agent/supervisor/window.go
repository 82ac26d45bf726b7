package supervisor

import (
	"time"

	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const (
	// maxBulkFrames leaves the other frames that may be in flight to heartbeats and results.
	maxBulkFrames = agentproto.MaxBatchesInFlight / 2
	// minWindow lets one chunk through at a time.
	minWindow = 32 << 10
	maxWindow = maxBulkFrames * agentproto.MaxBatchBytes
	// targetDelay is how much longer than two of the connection's quickest round trips
	// a heartbeat or a result should have to wait behind bulk output.
	targetDelay = 5 * time.Millisecond
)

// window limits the bulk output that a connection has in flight. Frames arrive in order, so all
// of it stands before the next heartbeat or result. The limit shrinks while acknowledgements
// are slow, as on a thin link or with a busy server. The zero window is ready for use.
type window struct {
	limit         int64
	quickest      time.Duration // of the acknowledgements so far
	bytes, frames int64         // in flight
}

// Room is how many bytes of bulk output the next frame may have.
func (w *window) Room() int64 {
	if w.frames >= maxBulkFrames {
		return 0
	}
	return max(max(w.limit, minWindow)-w.bytes, 0)
}

// Sent notes a frame with so many bytes of bulk output.
func (w *window) Sent(bytes int64) {
	if bytes > 0 {
		w.bytes += bytes
		w.frames++
	}
}

// Acked notes the acknowledgement of such a frame, and how long that took.
func (w *window) Acked(bytes int64, delay time.Duration) {
	if bytes == 0 {
		return
	}
	w.bytes -= bytes
	w.frames--
	if w.quickest == 0 || delay < w.quickest {
		w.quickest = delay
	}
	if delay > 2*w.quickest+targetDelay {
		w.limit /= 2
	} else {
		w.limit = min(w.limit+bytes, maxWindow)
	}
}
