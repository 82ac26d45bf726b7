package supervisor

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/model"
)

// connections are a supervisor's links to agents. There is one agent at a time, but a dead
// one's connections may not have been seen to end yet.
type connections struct {
	// oneSession is held for the whole of a session. So the next one's Greeting lists all that this one has brought.
	oneSession sync.Mutex

	mu   sync.Mutex
	open map[*contract.Conn]bool
	// parted are the watches whose agents have closed their side, and wait to see whether the supervisor exits.
	parted     []*contract.Conn
	watches    int
	sessions   int
	session    *contract.Conn // the newest
	isDone     bool           // a session has delivered the last report
	isRefusing bool           // the supervisor is about to exit
}

func (c *connections) track(conn *contract.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[*contract.Conn]bool{}
	}
	c.open[conn] = true
}

func (c *connections) drop(conn *contract.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, conn)
	_ = conn.Close()
}

func (c *connections) closeConnections() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for conn := range c.open {
		_ = conn.Close()
	}
}

func (c *connections) refuseConnections() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isRefusing = true
}

func (c *connections) isWatched() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watches > 0
}

// endSession returns once no session is under way. Connections must be refused by then.
func (c *connections) endSession() {
	c.mu.Lock()
	if c.session != nil {
		_ = c.session.Close()
	}
	c.mu.Unlock()
	c.oneSession.Lock()
	defer c.oneSession.Unlock()
}

// refuseIfUnneeded reports whether the supervisor may exit, and if so takes no further connection.
func (s *supervisor) refuseIfUnneeded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	hasAgent := s.watches > 0
	if !hasAgent && s.tasks.isLeaving() {
		s.spool.Abandon()
	}
	isIdle := s.tasks.isIdle()
	if hasAgent || !isIdle && !s.tasks.isLeaving() {
		s.dismissParted()
	}
	if s.sessions > 0 || !isIdle {
		return false
	}
	// Without an agent, reports can as well wait on disk for the next supervisor.
	hasRetired := s.isRetired() && len(s.spool.Held()) == 0
	s.isRefusing = !hasAgent || hasRetired || s.isDone
	return s.isRefusing
}

func (s *supervisor) accept(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // It is out of file descriptors, which tasks free as they end.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go s.answer(contract.NewConn(socket.(*net.UnixConn)))
	}
}

func (s *supervisor) answer(conn *contract.Conn) {
	s.track(conn)
	var open contract.Open
	_, err := conn.Receive(&open)
	switch {
	case err != nil:
		s.drop(conn)
	case open.Stream != nil:
		s.serveStream(conn, *open.Stream)
	case open.Session:
		s.serveSession(conn)
	default:
		s.beginWatch(conn)
	}
}

func (s *supervisor) serveSession(conn *contract.Conn) {
	defer s.drop(conn)
	s.mu.Lock()
	if s.isRefusing {
		s.mu.Unlock()
		return
	}
	if s.session != nil {
		_ = s.session.Close()
	}
	s.session = conn
	s.sessions++
	s.mu.Unlock()

	s.oneSession.Lock()
	err := s.runSession(conn)
	s.oneSession.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions--
	s.isDone = s.isDone || err == nil
	signal(s.changed)
}

func (s *supervisor) beginWatch(conn *contract.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isRefusing {
		s.watches++
		go s.serveWatch(conn)
	}
}

func (s *supervisor) serveWatch(conn *contract.Conn) {
	s.followCommands(conn)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches--
	s.parted = append(s.parted, conn)
	signal(s.changed)
}

// dismissParted lets agents that have gone know that the supervisor stays. The caller holds s.mu.
func (s *supervisor) dismissParted() {
	for _, conn := range s.parted {
		s.logger.Info("the agent has gone; the tasks run on")
		delete(s.open, conn)
		_ = conn.Close()
	}
	s.parted = nil
}

func (s *supervisor) followCommands(conn *contract.Conn) {
	for {
		// A failure shows in the next read, after any commands that the agent has sent before it.
		_ = conn.Send(contract.Pulse{
			Version:     contract.Version,
			Process:     s.process,
			Fingerprint: s.config.Fingerprint,
			Ending:      s.isRetired() || s.tasks.isLeaving(),
			Lease:       model.Duration(s.leaseKeeper.length.Load()),
		})
		var command contract.Command
		if _, err := conn.Receive(&command); err != nil {
			return
		}
		if command.Retire {
			s.retire()
			signal(s.changed)
		}
		if command.Leave {
			s.leave()
		}
	}
}
