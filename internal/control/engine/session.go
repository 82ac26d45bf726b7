package engine

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Orders are a frame for an agent. Its assignments lack all that comes from the
// job's spec, which the engine does not hold.
type Orders struct {
	agentproto.FromServer
	TimeLimits []time.Duration // of each assignment; 0 for none
	hangUp     bool
}

func (o *Orders) merge(next *Orders) {
	if next.Welcome != nil {
		o.Welcome = next.Welcome
	}
	o.Refusal, o.Ack, o.Resume = o.Refusal+next.Refusal, max(o.Ack, next.Ack), o.Resume || next.Resume
	o.Assign, o.TimeLimits = append(o.Assign, next.Assign...), append(o.TimeLimits, next.TimeLimits...)
	o.Pin = append(o.Pin, next.Pin...)
	o.Stop, o.Release, o.hangUp = append(o.Stop, next.Stop...), append(o.Release, next.Release...), o.hangUp || next.hangUp
}

// Session is one connection of an agent. The engine never waits for it: orders
// that are not collected in time are merged.
type Session struct {
	term *term
	node *node
	next *Orders // of this turn; the loop's alone

	mu    sync.Mutex
	ready *Orders
	woken chan struct{}
}

// Connect begins a node's session with the agent's first frame. The caller must close it.
func (e *Engine) Connect(ctx context.Context, name string, credentialHash []byte, first *agentproto.FromAgent) (*Session, error) {
	t, err := e.awaitTerm(ctx)
	if err != nil {
		return nil, err
	}
	s := &Session{term: t, woken: make(chan struct{}, 1)}
	err = t.call(ctx, request{change: func(t *term) error {
		if s.node = t.nodes[name]; s.node == nil || !bytes.Equal(s.node.CredentialHash, credentialHash) {
			return model.Unauthenticated.Errorf("the credential is no longer that of node %s", name)
		}
		t.greet(s, first)
		return nil
	}})
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Report hands over a frame. Its Ack comes with later orders.
func (s *Session) Report(ctx context.Context, frame *agentproto.FromAgent) error {
	return s.term.post(ctx, request{change: func(t *term) error {
		if s.node.session == s {
			t.hear(s.node, frame)
		}
		return nil
	}})
}

// Orders waits for the next orders. An error means that the session is over.
func (s *Session) Orders(ctx context.Context) (*Orders, error) {
	for {
		s.mu.Lock()
		orders := s.ready
		s.ready = nil
		s.mu.Unlock()
		switch {
		case orders != nil && orders.hangUp:
			return nil, errAway
		case orders != nil:
			return orders, nil
		}
		select {
		case <-s.woken:
		case <-s.term.over:
			return nil, errAway
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Close says that the connection is gone. The node's lease runs on.
func (s *Session) Close() {
	_ = s.term.post(s.term.ctx, request{change: func(t *term) error { // a new term has no sessions
		if n := s.node; n != nil && n.session == s {
			n.session = nil
			t.judge(n)
		}
		return nil
	}})
}

// send lets the turn's orders out, once it is committed.
func (s *Session) send() {
	s.mu.Lock()
	if s.ready == nil {
		s.ready = s.next
	} else {
		s.ready.merge(s.next)
	}
	s.mu.Unlock()
	s.next = nil
	signal(s.woken)
}

// orders are this turn's for a node. Those for one that is not connected go
// nowhere: greet works them out again.
func (t *term) orders(n *node) *Orders {
	s := n.session
	if s == nil {
		return &Orders{}
	}
	if s.next == nil {
		s.next, t.addressed = &Orders{}, append(t.addressed, s)
	}
	return s.next
}

// hangUp ends a node's session. Its agent will dial again.
func (t *term) hangUp(n *node) {
	t.orders(n).hangUp, n.session = true, nil
}

// dismiss ends a node's agent.
func (t *term) dismiss(n *node, why string) {
	t.orders(n).Refusal, n.session = why, nil
}
