package stream

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// recording is a transport that reads back what was written to it.
type recording struct{ bytes.Buffer }

func (*recording) Close() error { return nil }

func TestFramesKeepTheirDocumentedForm(t *testing.T) {
	var wire recording
	conn := NewConn(&wire)
	if err := errors.Join(conn.Send(KindHeartbeat, nil), conn.Send(KindData, []byte("hi"))); err != nil {
		t.Fatal(err)
	}
	if got, want := wire.String(), "\x0a\x00\x00\x00\x00\x04\x00\x00\x00\x02hi"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if kind, payload, err := conn.Receive(); kind != KindData || string(payload) != "hi" || err != nil {
		t.Errorf("got %d, %q, %v; want the data without the heartbeat", kind, payload, err)
	}
}

func TestAFrameHasALimit(t *testing.T) {
	var wire recording
	conn := NewConn(&wire)
	if err := conn.Send(KindData, make([]byte, MaxPayloadBytes+1)); err == nil || wire.Len() > 0 {
		t.Errorf("sending: got %v and %d bytes", err, wire.Len())
	}
	wire.WriteString("\x04\xff\xff\xff\xff")
	if _, _, err := conn.Receive(); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("receiving: got %v", err)
	}
}

func TestOnlyAnEOFFrameEndsDataCleanly(t *testing.T) {
	const data = "\x04\x00\x00\x00\x02hi"
	for tail, want := range map[string]error{
		"\x06\x00\x00\x00\x00":   nil,
		"":                       ErrHungUp,
		"\x04\x00\x00\x00\x09":   io.ErrUnexpectedEOF,
		"\x04\x00\x00\x00\x09x":  io.ErrUnexpectedEOF,
		"\x03\x00\x00\x00\x02no": Refusal("no"),
	} {
		var wire recording
		wire.WriteString(data + tail)
		conn := NewConn(&wire).NetConn()
		got, err := io.ReadAll(conn)
		if string(got) != "hi" || !errors.Is(err, want) || conn.IsCutShort() != (want != nil) {
			t.Errorf("after %q: got %q, %v; want %v", tail, got, err, want)
		}
	}
}

func TestHeartbeatsFindAPeerThatHasGone(t *testing.T) {
	near, far := net.Pipe()
	go func() {
		_, _ = io.ReadFull(far, make([]byte, 2*headerBytes))
		_ = far.Close()
	}()
	NewConn(near).SendHeartbeats(time.Millisecond) // The test is that this returns.
}

func TestARequestAsksForOneThing(t *testing.T) {
	for _, c := range []struct {
		request Request
		isValid bool
	}{
		{Request{Exec: &Exec{}}, true},
		{Request{Port: 65535, Watch: true}, true},
		{Request{Steps: true}, true},
		{Request{}, false},
		{Request{Port: 65536}, false},
		{Request{Port: -1}, false},
		{Request{Port: 80, Steps: true}, false},
		{Request{Exec: &Exec{}, Watch: true}, false},
	} {
		if err := c.request.Check(); (err == nil) != c.isValid {
			t.Errorf("%+v: got %v", c.request, err)
		}
	}
}

func socketPair(t *testing.T, silence time.Duration) (client, server *Socket) {
	accepted := make(chan *websocket.Conn, 1)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, _ := websocket.Accept(w, r, nil)
		accepted <- socket
	}))
	t.Cleanup(web.Close)
	socket, _, err := websocket.Dial(t.Context(), web.URL, nil) //nolint:bodyclose // The library has taken over the body.
	if err != nil {
		t.Fatal(err)
	}
	client = NewSocket(socket, silence)
	server = NewSocket(<-accepted, silence)
	t.Cleanup(func() { _ = errors.Join(client.Close(), server.Close()) })
	return client, server
}

func TestASocketSaysHowItEnded(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*Socket) error
		want error
	}{
		"in order":      {func(s *Socket) error { return s.End("") }, nil},
		"with a reason": {func(s *Socket) error { return s.End("revoked") }, Refusal("revoked")},
		"broken":        {(*Socket).Close, ErrLost},
	} {
		client, server := socketPair(t, time.Minute)
		_, _ = server.Write([]byte("a"))
		_, _ = server.Write([]byte("b"))
		if err := c.end(server); err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(client); string(got) != "ab" || !errors.Is(err, c.want) {
			t.Errorf("%s: got %q, %v; want %v", name, got, err, c.want)
		}
	}
}

func TestASilentPeerHasGone(t *testing.T) {
	client, _ := socketPair(t, time.Millisecond)
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, ErrSilent) {
		t.Errorf("got %v", err)
	}
}
