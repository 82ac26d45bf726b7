package runner

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
)

const (
	// exitNotStarted is the exit code of a copy whose command could not be run.
	exitNotStarted = 2
	maxRank        = 1 << 24
	// stepMemoryInterval is how often the memory of a step with a limit is measured.
	stepMemoryInterval = 250 * time.Millisecond
)

var errStepMemory = errors.New("the step has exceeded its memory")

// localStep is this node's part of a step.
type localStep struct {
	*step.Launch
	attempt *Attempt
	conn    *step.Conn
	id      string
	copies  map[int]*stepCopy // those that have started, by rank

	toldOfJobEnd sync.Once
}

// launchCopies runs this node's part of a step, and ends it if the client hangs up.
func (a *Attempt) launchCopies(conn *step.Conn, l *step.Launch) error {
	if err := a.checkLaunch(l); err != nil {
		return err
	}
	s := &localStep{Launch: l, attempt: a, conn: conn, id: strconv.Itoa(l.Step), copies: map[int]*stepCopy{}}
	ctx, stop := context.WithCancelCause(a.ctx)
	defer stop(nil)
	if l.FromOutside {
		s.adaptToNode()
	}
	context.AfterFunc(ctx, s.tellOfJobEnd)
	var running sync.WaitGroup
	for local := range l.Copies {
		c := &stepCopy{Copy: &l.Copies[local], step: s, localRank: local}
		if err := c.start(); err != nil {
			_ = conn.Send(step.Message{Rank: c.Rank, Stderr: fmt.Appendf(nil, "%s%v\n", a.task.Launch.Steps.ErrorPrefix, err)})
			_ = conn.Send(step.Message{Rank: c.Rank, Exit: &model.Outcome{ExitCode: exitNotStarted, Cause: model.CauseExitCode}})
			continue
		}
		s.copies[c.Rank] = c
		running.Go(func() { c.supervise(ctx) })
	}
	go s.obey(stop)
	if l.MemoryMiB > 0 && a.node.EnforceMemory {
		running.Go(func() { s.enforceMemory(ctx, stop) })
	}
	running.Wait()
	<-ctx.Done() // Closing the connection first could discard what the client has yet to read.
	return nil
}

func (a *Attempt) checkLaunch(l *step.Launch) error {
	if l.Step < 0 || len(l.Copies) > max(a.task.Launch.Steps.CPUsPerNode, step.MaxOvercommitted) {
		return step.ErrTooLarge
	}
	for _, c := range l.Copies {
		if c.Rank < 0 || c.Rank > maxRank {
			return step.ErrTooLarge
		}
	}
	return nil
}

// obey does what the client says, until it hangs up. It never waits long for a copy.
func (s *localStep) obey(stop context.CancelCauseFunc) {
	defer stop(nil)
	inputs := make(chan step.Message, step.InputWindow)
	defer close(inputs)
	go s.feed(inputs)
	for {
		m, err := s.conn.Receive()
		switch {
		case err != nil:
			return
		case m.Stop:
			stop(nil)
		case m.Signal > 0:
			s.attempt.SignalSteps(s.id, syscall.Signal(m.Signal))
		case m.Resize != nil:
			for _, c := range s.copies {
				c.terminal.resize(*m.Resize)
			}
		case m.Channel != nil:
			if c := s.copies[m.Rank]; c != nil {
				c.tell(m.Channel)
			}
		default:
			inputs <- m
		}
	}
}

// feed gives the client's input to the copies that read it.
func (s *localStep) feed(inputs <-chan step.Message) {
	for m := range inputs {
		for _, c := range s.copies {
			if !c.ReadsInput {
				continue
			}
			_, _ = c.input.Write(m.Input) // It may have closed its input, or ended.
			if m.EOF {
				c.terminal.hangUp()
				_ = c.input.Close()
			}
		}
		_ = s.conn.Send(step.Message{InputTaken: true}) // The client may be gone.
	}
}

// enforceMemory kills the copies if they hold more than the step's limit.
func (s *localStep) enforceMemory(ctx context.Context, stop context.CancelCauseFunc) {
	ticker := time.NewTicker(stepMemoryInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if s.attempt.meter.HeldBy(s.id)>>20 > int64(s.MemoryMiB) {
			stop(errStepMemory)
			s.attempt.SignalSteps(s.id, syscall.SIGKILL)
		}
	}
}
