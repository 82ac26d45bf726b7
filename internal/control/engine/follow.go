package engine

import (
	"context"
	"time"

	"github.com/candor-batch/candor/store"
)

const (
	// followEvery is how soon a server that does not lead learns of a new leader, and of a job's news.
	followEvery = 100 * time.Millisecond
	// stallPatience is how long a server may hold a lock without a word. A leader speaks every second.
	stallPatience = 5 * time.Second
)

// Lead is another server's time as the leader.
type Lead struct {
	store.Address
	Over context.Context // ends with it
	end  context.CancelFunc
}

// Leader is nil unless another server leads.
func (e *Engine) Leader() *Lead { return e.lead.Load() }

// follow keeps up with the leader while this engine is not it, and deposes one that has stalled.
func (e *Engine) follow(ctx context.Context) {
	defer e.setLeader(store.Address{})
	for lookedForStalls := (time.Time{}); ctx.Err() == nil; {
		// A failure here is the database's absence, which the engine and every request report.
		asking, cancel := context.WithTimeout(ctx, stallPatience)
		pause, address := time.Second, store.Address{}
		if !e.Leading() {
			pause = followEvery
			address, _ = e.Store.Leader(asking)
			_ = e.Refresh(asking)
			e.notifyAll()
		}
		if e.setLeader(address); time.Since(lookedForStalls) >= time.Second {
			lookedForStalls = time.Now()
			if ended, _ := e.Store.EndStalled(asking, stallPatience, !e.locked.Load()); ended > 0 {
				e.Logger.Warn("ended the database session of a server that had stalled")
			}
		}
		cancel()
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (e *Engine) setLeader(address store.Address) {
	old := e.lead.Load()
	if old != nil && old.Address == address {
		return
	}
	var next *Lead
	if address.URL != "" && address != e.Address {
		next = &Lead{Address: address}
		next.Over, next.end = context.WithCancel(context.Background())
	}
	if e.lead.Store(next); old != nil {
		old.end()
	}
}

// Refresh reads the cluster file again, unless this engine is the one that changes it.
func (e *Engine) Refresh(ctx context.Context) error {
	if e.Leading() {
		return nil
	}
	return e.readConfig(ctx)
}

// hearNudges admits the jobs that other servers have committed, sooner than the next tick would.
func (t *term) hearNudges() {
	for t.ctx.Err() == nil {
		_ = t.engine.Store.OnNudge(t.ctx, func() { // the tick finds whatever this misses
			_ = t.call(t.ctx, request{change: func(t *term) error { t.admitStored(); return nil }})
		})
		select {
		case <-time.After(time.Second):
		case <-t.ctx.Done():
		}
	}
}
