package step

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// Tunnel carries the connections of one step between a client outside the job and the job's first node.
// That node answers its own connections and relays the others, so the client needs neither the job's key nor a route to any node.
type Tunnel struct {
	session   *yamux.Session
	transport *watchedTransport
}

// OpenTunnel is the client's end.
func OpenTunnel(transport io.ReadWriteCloser) *Tunnel { return newTunnel(transport, yamux.Client) }

// AcceptTunnel is the node's end.
func AcceptTunnel(transport io.ReadWriteCloser) *Tunnel { return newTunnel(transport, yamux.Server) }

// tunnelWriteTimeout is longer than the transport takes to notice a peer that has gone.
const tunnelWriteTimeout = 5 * time.Minute

func newTunnel(transport io.ReadWriteCloser, start func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)) *Tunnel {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false // The transport has heartbeats.
	config.ConnectionWriteTimeout = tunnelWriteTimeout
	config.LogOutput = io.Discard
	watched := &watchedTransport{ReadWriteCloser: transport}
	session, _ := start(watched, config) // It refuses only a bad configuration.
	return &Tunnel{session: session, transport: watched}
}

// Dial connects to a node, by its index among the job's.
func (t *Tunnel) Dial(node int) (*Conn, error) {
	conn, err := t.session.Open()
	if err != nil {
		return nil, err
	}
	if err := binary.Write(conn, binary.BigEndian, uint32(node)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return NewConn(conn), nil
}

// Accept returns the client's next connection, and the index of the node that it is for.
func (t *Tunnel) Accept(ctx context.Context) (_ net.Conn, node int, _ error) {
	conn, err := t.session.AcceptStreamWithContext(ctx)
	if err != nil {
		return nil, 0, err
	}
	var index uint32
	if err := binary.Read(conn, binary.BigEndian, &index); err != nil {
		return nil, 0, errors.Join(err, conn.Close())
	}
	return conn, int(index), nil
}

// Close ends all of the tunnel's connections.
func (t *Tunnel) Close() error { return t.session.Close() }

// Err is why the transport has ended, or nil while it has not. The tunnel's connections only see an end of their input.
func (t *Tunnel) Err() error {
	if err := t.transport.readErr.Load(); err != nil {
		return *err
	}
	return nil
}

type watchedTransport struct {
	io.ReadWriteCloser
	readErr atomic.Pointer[error]
}

func (w *watchedTransport) Read(buffer []byte) (int, error) {
	count, err := w.ReadWriteCloser.Read(buffer)
	if err != nil {
		w.readErr.CompareAndSwap(nil, &err)
	}
	return count, err
}
