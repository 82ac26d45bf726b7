package store

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// connWatchdog closes every connection of a Store once Postgres stops answering.
// Otherwise callers would block until TCP times out, if it ever does.
type connWatchdog struct {
	config *pgconn.Config // with the original DialFunc

	mu sync.Mutex
	// answering ends when Postgres falls silent, which closes the connections. It is replaced when Postgres is back.
	answering context.Context
	closeAll  context.CancelFunc
}

// newConnWatchdog makes config dial through the watchdog.
func newConnWatchdog(config *pgconn.Config) *connWatchdog {
	w := &connWatchdog{config: config.Copy()}
	w.allowConnections()
	config.DialFunc = w.dial
	return w
}

func (w *connWatchdog) allowConnections() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answering, w.closeAll = context.WithCancel(context.Background())
}

func (w *connWatchdog) dial(ctx context.Context, network, address string) (net.Conn, error) {
	w.mu.Lock()
	answering := w.answering
	w.mu.Unlock()
	if answering.Err() != nil {
		return nil, errors.New("it has stopped answering")
	}
	conn, err := w.config.DialFunc(ctx, network, address)
	if err != nil {
		return nil, err
	}
	stopWatching := context.AfterFunc(answering, func() { _ = conn.Close() })
	return watchedConn{Conn: conn, stopWatching: stopWatching}, nil
}

type watchedConn struct {
	net.Conn
	stopWatching func() bool
}

func (c watchedConn) Close() error {
	c.stopWatching()
	return c.Conn.Close()
}

// run refuses all connections for as long as Postgres is silent.
func (w *connWatchdog) run(ctx context.Context, ping func(context.Context) error) {
	for {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
		// A slow ping alone may only mean that the pool is busy.
		pingIsSlow := errors.Is(ping(ctx), context.DeadlineExceeded)
		if pingIsSlow && w.isSilent(ctx) {
			w.closeAll()
			w.awaitAnswer(ctx)
			w.allowConnections()
		}
	}
}

func (w *connWatchdog) awaitAnswer(ctx context.Context) {
	for {
		if !w.isSilent(ctx) { // A call that finds silence has taken a whole timeout.
			return
		}
	}
}

// isSilent reports whether a new connection gets no answer before its timeout.
func (w *connWatchdog) isSilent(ctx context.Context) bool {
	began := time.Now()
	conn, err := pgconn.ConnectConfig(ctx, w.config)
	if err == nil {
		_ = conn.Close(ctx) // The socket is closed in any case.
		return false
	}
	return ctx.Err() == nil && time.Since(began) >= w.config.ConnectTimeout
}
