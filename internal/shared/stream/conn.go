package stream

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// Kind says what a frame holds.
type Kind byte

// The kinds of frame. Their numbers are part of the API.
const (
	KindRequest   Kind = iota + 1 // a Request in JSON
	KindReady                     // nothing
	KindRefusal                   // a sentence, after which the sender hangs up
	KindData                      // standard input, standard output, or a connection's bytes
	KindStderr                    // standard error
	KindEOF                       // nothing; the sender has no more Data
	KindResize                    // a Size in JSON
	KindSignal                    // a model.Signal in JSON
	KindExit                      // an Exit in JSON
	KindHeartbeat                 // nothing; Receive skips it
)

// A frame is its kind, the length of its payload in four bytes of network order, and the payload.
const (
	headerBytes = 5
	// MaxPayloadBytes bounds what a receiver holds for one stream.
	MaxPayloadBytes = 1 << 20
	// chunkBytes is the most that Writer puts in a frame, so that others' frames get their turn.
	chunkBytes = 64 << 10
)

// Conn sends and receives frames. Any goroutine may send, and one at a time may receive.
type Conn struct {
	transport io.ReadWriteCloser

	sending  sync.Mutex
	outgoing []byte
	incoming []byte

	closed    chan struct{}
	closeOnce func() error
}

// NewConn wraps a transport. It reads no further than the frames that it returns, so a relay may take over between two.
func NewConn(transport io.ReadWriteCloser) *Conn {
	c := &Conn{transport: transport, closed: make(chan struct{})}
	c.closeOnce = sync.OnceValue(func() error {
		close(c.closed)
		return transport.Close()
	})
	return c
}

// Close hangs up, which also ends a Send or a Receive that is waiting. It may be called more than once.
func (c *Conn) Close() error { return c.closeOnce() }

// AwaitHangUp drops all frames until either end hangs up.
func (c *Conn) AwaitHangUp() {
	for {
		if _, _, err := c.Receive(); err != nil {
			return
		}
	}
}

// SendHeartbeats returns once the Conn is closed or the peer has gone. Heartbeats keep a load balancer from closing
// an idle stream. They also show a hang-up to an end that is not reading, because its task takes no more input.
func (c *Conn) SendHeartbeats(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-c.closed:
			return
		}
		if err := c.Send(KindHeartbeat, nil); err != nil {
			return
		}
	}
}

// Send writes a frame.
func (c *Conn) Send(kind Kind, payload []byte) error {
	if len(payload) > MaxPayloadBytes {
		return errTooLarge(len(payload))
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	c.outgoing = append(c.outgoing[:0], byte(kind))
	c.outgoing = binary.BigEndian.AppendUint32(c.outgoing, uint32(len(payload)))
	c.outgoing = append(c.outgoing, payload...)
	_, err := c.transport.Write(c.outgoing)
	return err
}

// SendJSON writes a frame that holds a value.
func (c *Conn) SendJSON(kind Kind, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.Send(kind, payload)
}

// Receive reads a frame. The payload is valid until the next call.
func (c *Conn) Receive() (Kind, []byte, error) {
	for {
		kind, payload, err := c.receiveAny()
		if kind != KindHeartbeat {
			return kind, payload, err
		}
	}
}

func (c *Conn) receiveAny() (Kind, []byte, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(c.transport, header[:]); err != nil {
		return 0, nil, err
	}
	length := int(binary.BigEndian.Uint32(header[1:]))
	if length > MaxPayloadBytes {
		return 0, nil, errTooLarge(length)
	}
	c.incoming = slices.Grow(c.incoming[:0], length)[:length]
	_, err := io.ReadFull(c.transport, c.incoming)
	if errors.Is(err, io.EOF) { // The header has promised more.
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return 0, nil, err
	}
	return Kind(header[0]), c.incoming, nil
}

func errTooLarge(length int) error {
	return fmt.Errorf("a message of %d bytes is over a stream's limit of %d", length, MaxPayloadBytes)
}

// Writer sends what is written to it as frames of one kind.
func (c *Conn) Writer(kind Kind) io.Writer { return frameWriter{c, kind} }

type frameWriter struct {
	conn *Conn
	kind Kind
}

func (w frameWriter) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		if err := w.conn.Send(w.kind, chunk); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}
