package runner

import (
	"context"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/shared/stream"
)

const errTaskOver = stream.ErrTaskOver

// Serve answers a stream, and closes it. It waits while the task is being set up.
func (a *Attempt) Serve(ctx context.Context, request stream.Request, conn *stream.Conn) {
	defer conn.Close()
	// What serves the stream sees ctx end if the client has gone, even while it is not reading.
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go func() {
		conn.SendHeartbeats(stream.HeartbeatInterval)
		hangUp()
	}()
	if err := a.serveStream(ctx, request, conn); err != nil {
		_ = conn.Send(stream.KindRefusal, []byte(err.Error())) // The client may be gone.
	}
}

func (a *Attempt) serveStream(ctx context.Context, request stream.Request, conn *stream.Conn) error {
	if err := request.Check(); err != nil {
		return err
	}
	select {
	case <-a.streams.opened:
	case <-a.ctx.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	if a.ctx.Err() != nil {
		return errTaskOver
	}
	if request.Port != 0 { // It starts no process, so the task's clean-up need not wait for it.
		return a.servePort(ctx, request, conn)
	}
	if !a.streams.enter(conn) {
		return errTaskOver
	}
	defer a.streams.leave(conn)
	if request.Steps {
		return a.serveStepStream(ctx, conn)
	}
	return a.serveExec(ctx, *request.Exec, conn)
}

// streamGate lets streams use what the set-up has made, from when that is complete until the clean-up.
type streamGate struct {
	opened  chan struct{}
	serving sync.WaitGroup

	mu        sync.Mutex
	conns     map[*stream.Conn]bool
	isDrained bool
}

func newStreamGate() *streamGate { return &streamGate{opened: make(chan struct{})} }

func (g *streamGate) open() { close(g.opened) }

// enter reports false if the clean-up has begun. Otherwise leave must follow.
func (g *streamGate) enter(conn *stream.Conn) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isDrained {
		return false
	}
	if g.conns == nil {
		g.conns = map[*stream.Conn]bool{}
	}
	g.conns[conn] = true
	g.serving.Add(1)
	return true
}

func (g *streamGate) leave(conn *stream.Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.conns, conn)
	g.serving.Done()
}

// drainTimeout is how long a client that does not read can delay the end of its task.
const drainTimeout = 3 * time.Second

// drain waits for the streams to say how their processes have ended, and cuts off those that take too long.
func (g *streamGate) drain() {
	g.mu.Lock()
	g.isDrained = true
	isIdle := len(g.conns) == 0
	g.mu.Unlock()
	if isIdle {
		return
	}
	timeout := time.AfterFunc(drainTimeout, g.closeAll)
	defer timeout.Stop()
	g.serving.Wait()
}

func (g *streamGate) closeAll() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for conn := range g.conns {
		_ = conn.Close()
	}
}
