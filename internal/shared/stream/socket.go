package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/coder/websocket"
)

// ErrSilent says that nothing has come from the peer, not even a heartbeat.
var ErrSilent = errors.New("the connection has fallen silent")

// maxReasonBytes bounds the text that ends a stream.
const maxReasonBytes = 4 << 10

// Socket reads and writes a WebSocket's binary messages as one sequence of bytes.
type Socket struct {
	socket  *websocket.Conn
	silence time.Duration
	message io.Reader // the one that is being read, or nil
	ended   error
}

// NewSocket wraps a WebSocket. A Read that waits for longer than silence closes it. No clock runs
// between reads, so a reader that is held up does not take its peer for dead.
func NewSocket(socket *websocket.Conn, silence time.Duration) *Socket {
	socket.SetReadLimit(-1) // No message is held in memory.
	return &Socket{socket: socket, silence: silence}
}

// Read returns io.EOF or a Refusal once the peer has called End.
func (s *Socket) Read(buffer []byte) (count int, err error) {
	if s.ended != nil || len(buffer) == 0 {
		return 0, s.ended
	}
	watchdog := time.AfterFunc(s.silence, func() { _ = s.Close() })
	for count == 0 && s.ended == nil {
		count, s.ended = s.readMessage(buffer)
	}
	if !watchdog.Stop() {
		s.ended = ErrSilent
	}
	return count, s.ended
}

func (s *Socket) readMessage(buffer []byte) (int, error) {
	if s.message == nil {
		kind, message, err := s.socket.Reader(context.Background())
		if err != nil {
			return 0, lost(err)
		}
		if kind == websocket.MessageText {
			return 0, readEnd(message)
		}
		s.message = message
	}
	count, err := s.message.Read(buffer)
	if err == io.EOF { // A wrapped one is the end of the connection, and not of the message.
		s.message = nil
		return count, nil
	}
	return count, lost(err)
}

// ErrLost says that a connection has broken.
var ErrLost = errors.New("the connection was lost")

// lost hides the cause from errors.Is, since an io.EOF within it would pass for an orderly end.
func lost(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w (%s)", ErrLost, cause.Error())
}

func readEnd(message io.Reader) error {
	reason, err := io.ReadAll(io.LimitReader(message, maxReasonBytes))
	switch {
	case err != nil:
		return lost(err)
	case len(reason) > 0:
		return Refusal(reason)
	}
	return io.EOF
}

func (s *Socket) Write(data []byte) (int, error) {
	if err := s.socket.Write(context.Background(), websocket.MessageBinary, data); err != nil {
		return 0, lost(err)
	}
	return len(data), nil
}

// End tells the peer that nothing more follows, and why unless the reason is empty. The caller should go on reading
// until the peer hangs up: closing with input unread would reset the connection, and drop what a slow peer has yet to get.
func (s *Socket) End(reason string) error {
	return s.socket.Write(context.Background(), websocket.MessageText, []byte(reason))
}

// Close hangs up at once.
func (s *Socket) Close() error { return s.socket.CloseNow() }
