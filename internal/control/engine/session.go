package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Session is one connection of an agent. The engine never waits for it: orders that are not
// collected in time are merged.
type Session struct {
	term *term
	id   state.SessionID
	node string
	// queued has a value for each frame in the inbox, so that one agent cannot fill it.
	queued chan struct{}

	mu      sync.Mutex
	pending *state.Orders
	woken   chan struct{}
}

var lastSessionID atomic.Uint64

// Connect begins a node's session with the agent's first frame. The caller must close it.
func (e *Engine) Connect(ctx context.Context, node string, credentialHash []byte, first *agentproto.FromAgent) (*Session, error) {
	t, err := e.awaitTerm(ctx)
	if err != nil {
		return nil, err
	}
	s := &Session{
		term:   t,
		id:     state.SessionID(lastSessionID.Add(1)),
		node:   node,
		queued: make(chan struct{}, agentproto.MaxBatchesInFlight),
		woken:  make(chan struct{}, 1),
	}
	err = t.call(ctx, request{change: func(t *term) error {
		t.sessions[s.id] = s
		return t.apply(state.Connect{Node: node, Session: s.id, CredentialHash: credentialHash, Frame: first})
	}})
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Report hands over a frame. Its Ack comes with later orders.
func (s *Session) Report(ctx context.Context, frame *agentproto.FromAgent) error {
	select {
	case s.queued <- struct{}{}:
	case <-s.term.over:
		return errNoTerm
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.term.post(ctx, request{change: func(t *term) error {
		<-s.queued
		return t.apply(state.Report{Node: s.node, Session: s.id, Frame: frame})
	}})
}

// Orders waits for the next orders. An error means that the session is over.
func (s *Session) Orders(ctx context.Context) (*state.Orders, error) {
	for {
		orders := s.collect()
		switch {
		case orders != nil && orders.HangUp:
			return nil, errNoTerm
		case orders != nil:
			return orders, nil
		}
		select {
		case <-s.woken:
		case <-s.term.over:
			return nil, errNoTerm
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Close says that the connection is gone. The node's lease runs on.
func (s *Session) Close() {
	// This fails only when the term is over, and its sessions with it.
	_ = s.term.post(s.term.ctx, request{change: func(t *term) error {
		delete(t.sessions, s.id)
		return t.apply(state.Disconnect{Node: s.node, Session: s.id})
	}})
}

// deliver hands over the orders of a turn that is committed.
func (s *Session) deliver(orders *state.Orders) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending == nil {
		s.pending = orders
	} else {
		s.pending.Merge(orders)
	}
	signal(s.woken)
}

func (s *Session) collect() *state.Orders {
	s.mu.Lock()
	defer s.mu.Unlock()
	orders := s.pending
	s.pending = nil
	return orders
}
