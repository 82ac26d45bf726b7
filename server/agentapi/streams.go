package agentapi

import (
	"context"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/hashicorp/yamux"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/stream"
	"github.com/candor-batch/candor/server/rest"
)

const (
	// dialTimeout is how long a stream waits for its node, which may be connecting to a new leader.
	dialTimeout = 10 * time.Second
	// recallInterval is how often a node is asked again while a stream waits for it.
	recallInterval = time.Second
	// A node's connection for streams is closed when it has had none for idleTimeout.
	idleTimeout = time.Minute
)

// switchboard holds the connections that carry nodes' streams. A node dials one when it is asked
// to, beside its main connection, so that no stream shares a queue with its reports or its lease.
type switchboard struct {
	mu      sync.Mutex
	lines   map[string]*line // by node
	changed chan struct{}    // closed when a node or its connection for streams arrives
}

// line is the way to one node. It lasts as long as the node's main connection.
type line struct {
	over <-chan struct{}
	call chan struct{} // asks the node to dial

	// The switchboard's mutex guards these.
	mux      *yamux.Session // nil until the node has dialled
	lastCall time.Time
	lastUse  time.Time
}

// OpenStream opens a stream to a node.
func (a *API) OpenStream(ctx context.Context, node string) (*yamux.Stream, error) {
	timeout := time.After(dialTimeout)
	for {
		mux, changed := a.switchboard.find(node)
		if mux != nil {
			if opened, err := mux.OpenStream(); err == nil {
				return opened, nil
			}
		}
		select {
		case <-changed:
		case <-time.After(recallInterval):
		case <-timeout:
			return nil, model.Unavailable.Errorf("the task's node, %s, does not answer; try again", node)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// find returns a node's connection for streams. If there is none, it asks the node to dial.
func (b *switchboard) find(node string) (mux *yamux.Session, changed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	l := b.lines[node]
	switch {
	case l == nil:
	case l.isOpen():
		l.lastUse = time.Now()
		return l.mux, b.changed
	case time.Since(l.lastCall) >= recallInterval:
		l.lastCall = time.Now()
		select {
		case l.call <- struct{}{}:
		default:
		}
	}
	return nil, b.changed
}

func (l *line) isOpen() bool { return l.mux != nil && !l.mux.IsClosed() }

// announce wakes the streams that wait. The caller holds b.mu.
func (b *switchboard) announce() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// relayCalls makes a node reachable for streams until ctx ends. The node must have been welcomed.
func (b *switchboard) relayCalls(ctx context.Context, socket *websocket.Conn, node string) {
	l := &line{over: ctx.Done(), call: make(chan struct{}, 1)}
	b.add(node, l)
	defer b.remove(node, l)
	for {
		select {
		case <-l.call:
			_ = wsjson.Write(ctx, socket, agentproto.FromServer{DialStreams: true}) // A failure ends the session's reading too.
		case <-ctx.Done():
			return
		}
	}
}

func (b *switchboard) add(node string, l *line) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lines == nil {
		b.lines = map[string]*line{}
	}
	b.lines[node] = l
	b.announce()
}

func (b *switchboard) remove(node string, l *line) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lines[node] == l {
		delete(b.lines, node)
	}
}

// plugIn returns nil if the node has no main connection, or has one for streams already.
func (b *switchboard) plugIn(node string, mux *yamux.Session) *line {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.lines[node]
	if l == nil || l.isOpen() {
		return nil
	}
	l.mux = mux
	l.lastCall = time.Time{}
	b.announce()
	return l
}

// unplugIfIdle reports whether a connection is no longer needed, and if so gives it no further stream.
func (b *switchboard) unplugIfIdle(l *line, mux *yamux.Session) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if mux.NumStreams() > 0 || time.Since(l.lastUse) < idleTimeout {
		return false
	}
	if l.mux == mux {
		l.mux = nil
	}
	return true
}

func (a *API) connectStreams(r *rest.Request) (any, error) {
	node, _, err := a.identifyNode(r)
	if err != nil {
		return nil, err
	}
	socket, err := websocket.Accept(r.Writer, r.Request, nil)
	if err != nil {
		return rest.Written{}, nil // Accept has answered.
	}
	defer func() { _ = socket.CloseNow() }()
	if mux, err := stream.ServerMux(socket); err == nil {
		defer mux.Close()
		a.switchboard.hold(node, mux)
	}
	return rest.Written{}, nil
}

// hold offers a connection to streams, and returns when it is to be closed.
func (b *switchboard) hold(node string, mux *yamux.Session) {
	l := b.plugIn(node, mux)
	if l == nil {
		return
	}
	_ = mux.GoAway() // This only refuses streams that the node would open.
	ticker := time.NewTicker(idleTimeout)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if b.unplugIfIdle(l, mux) {
				return
			}
		case <-mux.CloseChan():
			return
		case <-l.over:
			return
		}
	}
}
