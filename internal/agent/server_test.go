package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/compress"
)

const joinToken = "join-token-of-the-test"

// server is a minimal server for one node. It fails the test if an attempt's reports
// have a gap, or go on after its end.
type server struct {
	tb  testing.TB
	url string

	// The server listens from the start, so even a test's setup must change these through update.
	mu         sync.Mutex
	changed    chan struct{} // closed by the next change
	lease      time.Duration
	credential string
	joins      int
	hellos     []agentproto.Hello
	status     agentproto.Status
	leaving    bool
	conn       *websocket.Conn
	absence    int               // the HTTP status of every answer while the server is away
	deaf       bool              // frames are read and dropped
	refusal    string            // the answer to each Hello, if set
	stale      []agentproto.Stop // sent with each Welcome
	attempts   map[model.AttemptID]*attempt
	ended      chan model.Outcome // nil unless a benchmark listens
}

func newServer(tb testing.TB) *server {
	s := &server{tb: tb, lease: time.Minute, changed: make(chan struct{}), attempts: map[model.AttemptID]*attempt{}}
	s.url = s.listen(httptest.NewServer).URL
	return s
}

func (s *server) listen(start func(http.Handler) *httptest.Server) *httptest.Server {
	listener := start(s)
	s.tb.Cleanup(listener.Close)
	return listener
}

// update changes the server's state, and wakes those who wait on it.
func (s *server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// await waits for a condition on the server's state.
func (s *server) await(what string, holds func() bool) {
	s.tb.Helper()
	timeout := time.After(testTimeout)
	for {
		s.mu.Lock()
		done := holds()
		changed := s.changed
		s.mu.Unlock()
		if done {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			s.tb.Fatalf("waited in vain for %s", what)
		}
	}
}

func (s *server) awaitHello(count int) (hello agentproto.Hello) {
	s.tb.Helper()
	s.await(fmt.Sprint("hello ", count), func() bool {
		if len(s.hellos) >= count {
			hello = s.hellos[count-1]
		}
		return len(s.hellos) >= count
	})
	return hello
}

func (s *server) info() model.NodeInfo {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status.Info
}

// goAway hangs up, and answers with a status until comeBack.
func (s *server) goAway(status int) {
	s.update(func() {
		s.absence = status
		_ = s.conn.CloseNow()
	})
}

func (s *server) comeBack() {
	s.update(func() {
		s.absence = 0
		s.deaf = false
	})
}

func (s *server) send(frame agentproto.FromServer) {
	s.tb.Helper()
	s.mu.Lock()
	conn := s.conn
	s.mu.Unlock()
	check(s.tb, wsjson.Write(s.tb.Context(), conn, frame))
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	absence := s.absence
	credential := s.credential
	s.mu.Unlock()
	switch bearer := r.Header.Get("Authorization"); {
	case absence != 0:
		w.WriteHeader(absence)
	case r.URL.Path == agentproto.JoinPath && bearer == "Bearer "+joinToken:
		s.update(func() {
			s.joins++
			s.credential = fmt.Sprint("credential-", s.joins)
			_ = json.NewEncoder(w).Encode(agentproto.JoinResponse{Credential: s.credential})
		})
	case r.URL.Path == agentproto.ConnectPath && bearer == "Bearer "+cmp.Or(credential, "none"):
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			s.runSession(r, conn)
		}
	default:
		http.Error(w, `{"error": {"message": "the token is not valid"}}`, http.StatusUnauthorized)
	}
}

func (s *server) runSession(r *http.Request, conn *websocket.Conn) {
	defer conn.CloseNow() //nolint:errcheck // it may be closed already
	conn.SetReadLimit(agentproto.MaxFrameBytes)
	for {
		var frame agentproto.FromAgent
		if wsjson.Read(r.Context(), conn, &frame) != nil {
			return
		}
		s.update(func() {
			if !s.deaf && s.absence == 0 {
				_ = wsjson.Write(r.Context(), conn, s.answer(conn, &frame))
			}
		})
	}
}

func (s *server) answer(conn *websocket.Conn, frame *agentproto.FromAgent) agentproto.FromServer {
	s.leaving = frame.Leaving
	if hello := frame.Hello; hello != nil {
		if s.refusal != "" {
			return agentproto.FromServer{Refusal: s.refusal}
		}
		s.conn = conn
		s.hellos = append(s.hellos, *hello)
		s.status = hello.Status
		return agentproto.FromServer{Stop: s.stale, Welcome: &agentproto.Welcome{Lease: model.Duration(s.lease), Heartbeat: model.Duration(s.lease / 10)}}
	}
	if frame.Status != nil {
		s.status = *frame.Status
	}
	for _, report := range frame.Reports {
		if report.Packed {
			report.Log.Data, _ = compress.Unpack(report.Log.Data) // A test then misses the chunk's text.
		}
		if s.ended == nil {
			s.attempts[report.Attempt].record(report)
		} else if report.Ended != nil {
			s.ended <- *report.Ended
		}
	}
	return agentproto.FromServer{Ack: frame.Batch}
}
