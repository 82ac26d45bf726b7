package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/agent/link"
	"github.com/candor-batch/candor/internal/agent/machine"
	"github.com/candor-batch/candor/internal/agent/spool"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

var (
	errSilent = errors.New("the server has stopped answering")
	// After a lapse, what the connection still holds may be long out of date.
	errLapsed = errors.New("the lease has run out")
)

// session is one connection: a goroutine that sends, and one that receives.
type session struct {
	*agent
	conn      *link.Conn
	heartbeat time.Duration
	silence   *time.Timer // ends the session unless an Ack puts it off
	acked     chan struct{}

	mu       sync.Mutex // held from an Ack until its frame is applied
	inFlight []sentFrame
	window   link.Window
}

type sentFrame struct {
	batch     uint64
	time      time.Time
	receipt   spool.Receipt
	bulkBytes int64
}

// runSession holds one session. It returns nil once the agent has left.
func (a *agent) runSession(ctx context.Context, server *link.Server) error {
	conn, err := a.dial(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	s := &session{agent: a, conn: conn, acked: make(chan struct{}, 1)}
	s.silence = time.AfterFunc(a.answerTimeout(), func() { end(errSilent) })
	defer s.silence.Stop()
	if err := s.greet(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	a.logger.Info("connected", "server", server.Address, "node", a.config.Name)

	received := make(chan error, 1)
	go func() {
		err := s.receive(ctx)
		end(err)
		received <- err
	}()
	err = s.send(ctx)
	if err != nil {
		// A write fails first if the server has refused the agent and hung up.
		s.silence.Reset(time.Second)
	} else {
		end(nil)
	}
	if refusal, ok := errors.AsType[*link.Refusal](<-received); ok {
		return refusal
	}
	if err != nil {
		return context.Cause(ctx)
	}
	return nil
}

func (s *session) greet(ctx context.Context) error {
	s.spool.Rewind()
	hello := &agentproto.Hello{Protocol: agentproto.Version, Process: s.process, BootID: machine.BootID(),
		Status: s.status.take(s.conn.LocalAddress), Attempts: s.spool.Held(), Logged: s.spool.Logged()}
	sent := time.Now()
	hello.Status.Time = sent
	if err := s.conn.Send(ctx, agentproto.FromAgent{Hello: hello, Leaving: s.tasks.isLeaving()}, nil); err != nil {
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
	s.leaseKeeper.begin(sent, time.Duration(welcome.Lease), func() { s.tasks.apply(&agentproto.FromServer{Stop: frame.Stop}) })
	s.heartbeat = s.leaseKeeper.fraction(4, time.Duration(welcome.Heartbeat))
	s.silence.Reset(s.heartbeat + s.answerTimeout())
	return s.apply(&frame)
}

func (s *session) receive(ctx context.Context) error {
	for {
		frame, err := s.conn.Receive(ctx)
		if err != nil {
			return err
		}
		if err := s.apply(&frame); err != nil {
			return err
		}
	}
}

func (s *session) apply(frame *agentproto.FromServer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var renewed time.Time
	for len(s.inFlight) > 0 && s.inFlight[0].batch <= frame.Ack {
		acked := s.inFlight[0]
		s.inFlight = s.inFlight[1:]
		s.spool.Ack(acked.receipt)
		s.window.Acked(acked.bulkBytes, time.Since(acked.time))
		renewed = acked.time
	}
	if !renewed.IsZero() {
		s.leaseKeeper.renew(renewed)
		s.silence.Reset(s.heartbeat + s.answerTimeout())
		signal(s.acked)
	}
	if !s.leaseKeeper.holds() {
		return errLapsed
	}
	s.tasks.apply(frame)
	if frame.Resume {
		s.status.resume()
	}
	return nil
}

// send writes a frame whenever there is something to say and room for it.
func (s *session) send(ctx context.Context) error {
	beat := time.NewTicker(s.heartbeat)
	defer beat.Stop()
	leaving := s.tasks.leaving
	var count uint64
	var beatDue, statusDue, saidLeaving bool
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.spool.Ready():
		case <-s.acked:
		case <-leaving:
			leaving = nil
		case <-s.status.changed:
			statusDue = true
		case <-beat.C:
			beatDue = true
		}
		s.mu.Lock()
		inFlight := len(s.inFlight)
		bulkRoom := s.window.Room()
		done := saidLeaving && inFlight == 0 && len(s.spool.Held()) == 0
		s.mu.Unlock()
		if done {
			return nil
		}
		if inFlight >= agentproto.MaxBatchesInFlight {
			continue
		}

		batch, err := s.spool.Take(bulkRoom)
		if err != nil {
			s.logger.Error("cannot send reports", "error", err)
			return err
		}
		// Leaving is read after the Take, so that it is sent no later than any StopShutdown.
		next := agentproto.FromAgent{Batch: count + 1, Leaving: s.tasks.isLeaving()}
		// The same holds for a fault, or the server would send the task that met it right back.
		statusDue = statusDue || s.status.hasChanged()
		if statusDue {
			next.Status = new(s.status.take(s.conn.LocalAddress))
			next.Status.Time = time.Now()
		}
		hasNews := len(batch.Reports) > 0 || statusDue || next.Leaving != saidLeaving
		if !hasNews && !beatDue {
			continue
		}
		count = next.Batch
		saidLeaving = next.Leaving
		beatDue, statusDue = false, false
		s.mu.Lock()
		s.inFlight = append(s.inFlight, sentFrame{batch: count, time: time.Now(), receipt: batch.Receipt, bulkBytes: batch.BulkBytes})
		s.window.Sent(batch.BulkBytes)
		s.mu.Unlock()
		if err := s.conn.Send(ctx, next, batch.Reports); err != nil {
			return err
		}
	}
}

// signal wakes whoever waits on a channel with room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
