package link

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Conn is one connection. One goroutine may send while another receives.
type Conn struct {
	// LocalAddress is this machine's, as the server's network knows it.
	LocalAddress string
	socket       *websocket.Conn
}

// Send writes a frame. Its reports are encoded already, with commas between them, and are
// spliced in: encoding/json would scan every byte of log once more.
func (c *Conn) Send(ctx context.Context, frame agentproto.FromAgent, reports []byte) error {
	text, err := json.Marshal(frame)
	if err != nil {
		return err
	}
	if len(reports) > 0 {
		text = withReports(text, reports)
	}
	return c.socket.Write(ctx, websocket.MessageText, text)
}

// withReports adds a field to an encoded frame, which must have another field already.
func withReports(frame, reports []byte) []byte {
	return slices.Concat(frame[:len(frame)-1], []byte(`,"reports":[`), reports, []byte("]}"))
}

// Receive reads a frame. One that refuses the agent is returned as a *Refusal.
func (c *Conn) Receive(ctx context.Context) (frame agentproto.FromServer, err error) {
	if err := wsjson.Read(ctx, c.socket, &frame); err != nil {
		return frame, err
	}
	if frame.Refusal != "" {
		return frame, &Refusal{Message: frame.Refusal}
	}
	return frame, nil
}

// Close drops the connection. What counts has been acknowledged, or is sent again.
func (c *Conn) Close() { _ = c.socket.CloseNow() }
