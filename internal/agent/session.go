package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/agent/link"
	"github.com/candor-batch/candor/internal/agent/machine"
	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

var errSilent = errors.New("the server has stopped answering")

// supervisorError ends a session through no fault of the server's.
type supervisorError struct{ error }

// session is one connection to a server. It passes each supervisor's frames on, and hands out the answers.
type session struct {
	*agent
	server  *link.Server
	conn    *link.Conn
	feeds   []*feed
	silence *time.Timer   // ends the session unless an Ack puts it off
	quiet   time.Duration // how long the server may say nothing
	// room has an element for each frame in flight.
	room chan struct{}
	// sentDevices is what the current supervisor has been told of the node's devices, or nil.
	sentDevices *[]model.DeviceReport

	sending sync.Mutex // held from numbering a frame until it is written
	count   uint64

	mu       sync.Mutex
	inFlight []sentFrame
}

// feed is one supervisor's part in a session.
type feed struct {
	conn      *contract.Conn
	isCurrent bool          // it takes the new tasks
	busy      contract.Busy // guarded by session.mu

	slot contract.Slot
	// takesStreams is false for a supervisor of an earlier release. That gets no new task, so greetedWith has all of its attempts.
	takesStreams bool
	greetedWith  []model.AttemptID
}

// sentFrame says whose frame awaits an Ack, and by which number that supervisor knows it.
type sentFrame struct {
	batch    uint64
	from     *feed // nil for the agent's own
	ownBatch uint64
}

// runSession holds one session. It returns nil once the agent has left.
func (a *agent) runSession(ctx context.Context, server *link.Server) error {
	members, err := a.supervisors.all(ctx)
	if err != nil || len(members) == 0 { // All have left.
		return err
	}
	conn, err := a.dial(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	s := &session{agent: a, server: server, conn: conn, room: make(chan struct{}, agentproto.MaxBatchesInFlight)}
	s.silence = time.AfterFunc(a.answerTimeout(), func() { end(errSilent) })
	defer s.silence.Stop()
	if err := s.greet(ctx, members); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	a.logger.Info("connected", "server", server.Address, "node", a.config.Name)
	return s.relay(ctx, end)
}

var errAllDone = errors.New("all supervisors have left")

// relay runs the session until something ends it.
func (s *session) relay(ctx context.Context, end context.CancelCauseFunc) error {
	var received error
	var feeds, others sync.WaitGroup
	others.Go(func() {
		received = s.receive(ctx)
		end(received)
	})
	others.Go(func() { s.reportDevices(ctx) })
	for _, f := range s.feeds {
		feeds.Go(func() {
			if err := s.forward(ctx, f); err != nil {
				end(err)
			}
		})
	}
	feeds.Wait()
	end(errAllDone)
	others.Wait()
	if refusal, ok := errors.AsType[*link.Refusal](received); ok {
		return refusal
	}
	if err := context.Cause(ctx); !errors.Is(err, errAllDone) {
		return err
	}
	return nil
}

// greet tells the server what all supervisors hold, and starts their leases with its answer.
func (s *session) greet(ctx context.Context, members []*member) error {
	hello := &agentproto.Hello{Protocol: agentproto.Version, Process: members[0].first.Process, BootID: machine.BootID()}
	for _, m := range members {
		if err := s.addFeed(ctx, m, hello); err != nil {
			return supervisorError{err}
		}
	}
	hello.Status = s.status.take(s.conn.LocalAddress)
	if err := s.conn.Send(ctx, agentproto.FromAgent{Hello: hello, Leaving: s.supervisors.isLeaving()}, nil); err != nil {
		return err
	}
	frame, err := s.conn.Receive(ctx)
	if err != nil {
		return err
	}
	welcome := frame.Welcome
	if welcome == nil || welcome.Lease <= 0 || welcome.Heartbeat <= 0 {
		return fmt.Errorf("the server's first frame has no lease and heartbeat: %+v", welcome)
	}
	s.lease = time.Duration(welcome.Lease)
	s.quiet = s.leaseFraction(4, time.Duration(welcome.Heartbeat)) + s.answerTimeout()
	s.silence.Reset(s.quiet)
	s.distribute(&frame)
	return nil
}

// addFeed opens a session with a supervisor, and adds its greeting to hello.
func (s *session) addFeed(ctx context.Context, m *member, hello *agentproto.Hello) error {
	conn, err := dialSupervisor(ctx, m.slot, contract.Open{Session: true})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var greeting contract.Greeting
	if _, err := conn.Receive(&greeting); err != nil {
		return err
	}
	f := &feed{conn: conn, isCurrent: m.slot == s.supervisors.current, busy: greeting.Busy, slot: m.slot}
	f.takesStreams = slices.Contains(greeting.State.Features, model.FeatureStreams)
	f.greetedWith = greeting.Attempts
	s.feeds = append(s.feeds, f)
	hello.Attempts = append(hello.Attempts, greeting.Attempts...)
	hello.Logged = append(hello.Logged, greeting.Logged...)
	if f.isCurrent {
		hello.Process = m.first.Process
		s.status.setState(greeting.State)
	}
	return nil
}

// forward passes a supervisor's frames to the server. It returns nil if the session can go on without that supervisor.
func (s *session) forward(ctx context.Context, f *feed) error {
	for {
		var frame contract.Frame
		reports, err := f.conn.Receive(&frame)
		if err != nil {
			return supervisorError{err}
		}
		s.mu.Lock()
		f.busy = frame.Busy
		s.mu.Unlock()
		if frame.Done && f.isCurrent && !s.supervisors.isLeaving() {
			return supervisorError{errors.New("the supervisor was stopped")}
		}
		if frame.Done {
			return nil
		}
		hasState := frame.State != nil && f.isCurrent
		if hasState {
			s.status.setState(*frame.State)
		}
		s.send(ctx, sentFrame{from: f, ownBatch: frame.Batch}, hasState, reports)
	}
}

// reportDevices tells the server of each change in the devices.
func (s *session) reportDevices(ctx context.Context) {
	for {
		select {
		case <-s.status.changed:
			s.send(ctx, sentFrame{}, true, nil)
		case <-ctx.Done():
			return
		}
	}
}

// send writes a frame once there is room for it.
func (s *session) send(ctx context.Context, sent sentFrame, withStatus bool, reports []byte) {
	select {
	case s.room <- struct{}{}:
	case <-ctx.Done():
		return
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	s.count++
	sent.batch = s.count
	// The agent leaves before it tells the supervisors to, so Leaving is sent no later than any StopShutdown.
	frame := agentproto.FromAgent{Batch: s.count, Leaving: s.supervisors.isLeaving()}
	if withStatus {
		frame.Status = new(s.status.take(s.conn.LocalAddress))
	}
	s.mu.Lock()
	s.inFlight = append(s.inFlight, sent)
	s.mu.Unlock()
	if err := s.conn.Send(ctx, frame, reports); err != nil {
		// A write fails first if the server has refused the agent and hung up, so the receiver gets a moment.
		s.silence.Reset(time.Second)
		<-ctx.Done()
	}
}

func (s *session) receive(ctx context.Context) error {
	for {
		frame, err := s.conn.Receive(ctx)
		if err != nil {
			return err
		}
		if frame.DialStreams {
			go s.serveStreams(ctx, s.folder.identity.Credential)
			continue
		}
		s.distribute(&frame)
	}
}
