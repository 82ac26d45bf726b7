package stream

import (
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// ErrHungUp says that the peer has closed the stream without ending its data first.
var ErrHungUp = errors.New("the other end has hung up")

// NetConn is a net.Conn over a Conn's Data and EOF frames. It has no deadlines; Close ends a call that waits.
type NetConn struct {
	conn    *Conn
	unread  []byte
	readErr error
}

// NetConn takes over the Conn's receiving.
func (c *Conn) NetConn() *NetConn { return &NetConn{conn: c} }

// Read returns io.EOF after the peer's CloseWrite, and ErrHungUp if the peer has closed without that.
func (n *NetConn) Read(buffer []byte) (int, error) {
	for len(n.unread) == 0 && n.readErr == nil {
		n.unread, n.readErr = n.receiveData()
	}
	if len(n.unread) == 0 {
		return 0, n.readErr
	}
	count := copy(buffer, n.unread)
	n.unread = n.unread[count:]
	return count, nil
}

// IsCutShort reports whether a Read has met an end other than the peer's CloseWrite.
func (n *NetConn) IsCutShort() bool { return n.readErr != nil && !errors.Is(n.readErr, io.EOF) }

func (n *NetConn) receiveData() ([]byte, error) {
	kind, payload, err := n.conn.Receive()
	switch {
	case errors.Is(err, io.EOF):
		return nil, ErrHungUp
	case err != nil:
		return nil, err
	case kind == KindData:
		return payload, nil
	case kind == KindEOF:
		return nil, io.EOF
	case kind == KindRefusal:
		return nil, Refusal(payload)
	}
	return nil, nil
}

func (n *NetConn) Write(data []byte) (int, error) { return n.conn.Writer(KindData).Write(data) }

// CloseWrite ends this direction only.
func (n *NetConn) CloseWrite() error { return n.conn.Send(KindEOF, nil) }

// Close hangs up.
func (n *NetConn) Close() error { return n.conn.Close() }

// LocalAddr returns a placeholder.
func (n *NetConn) LocalAddr() net.Addr { return address{} }

// RemoteAddr returns a placeholder.
func (n *NetConn) RemoteAddr() net.Addr { return address{} }

// SetDeadline always fails.
func (n *NetConn) SetDeadline(time.Time) error { return os.ErrNoDeadline }

// SetReadDeadline always fails.
func (n *NetConn) SetReadDeadline(time.Time) error { return os.ErrNoDeadline }

// SetWriteDeadline always fails.
func (n *NetConn) SetWriteDeadline(time.Time) error { return os.ErrNoDeadline }

type address struct{}

func (address) Network() string { return "stream" }
func (address) String() string  { return "stream" }
