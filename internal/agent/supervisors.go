package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/candor-batch/candor/internal/agent/supervisor"
	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
)

// supervisors are the processes that run the node's tasks. One of them takes the new tasks. Any others
// have another program or other settings, and exit when the tasks that they were given have ended.
type supervisors struct {
	launcher *launcher
	current  contract.Slot // of the one that takes the new tasks
	leaving  chan struct{} // closed once all tasks have been told to stop
	leave    func()

	ctx     context.Context // ends when no supervisor is to be started any more
	cancel  context.CancelFunc
	keepers sync.WaitGroup

	mu sync.Mutex
	// members has an entry for each slot in use. That is nil while the slot's supervisor is being replaced.
	members map[contract.Slot]*member
	changed chan struct{} // closed by the next change of members
}

// openSupervisors adopts the supervisors that run, and starts those that are missing.
// If it fails, those that ran before are as they were.
func openSupervisors(ctx context.Context, l *launcher) (*supervisors, error) {
	s := &supervisors{launcher: l, leaving: make(chan struct{}), members: map[contract.Slot]*member{}, changed: make(chan struct{})}
	if err := s.fillSlots(ctx); err != nil {
		for _, m := range s.members {
			_ = m.watch.Close()
		}
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.leave = sync.OnceFunc(s.stopTasks)
	for _, m := range slices.Collect(maps.Values(s.members)) {
		s.keepers.Go(func() { s.keep(m) })
	}
	return s, nil
}

func (s *supervisors) fillSlots(ctx context.Context) error {
	l := s.launcher
	slots, err := contract.Slots(l.dataDir)
	if err != nil {
		return err
	}
	// A dead supervisor needs a successor too, which ends what it has left and delivers its reports.
	for _, slot := range slots {
		m, err := s.occupy(ctx, slot)
		if errors.Is(err, errVacant) {
			continue
		}
		if err != nil {
			return err
		}
		s.members[slot] = m
	}
	for _, slot := range slots {
		if m := s.members[slot]; m != nil && m.first.Fingerprint == l.fingerprint && !m.first.Ending {
			s.current = slot
			return nil
		}
	}
	s.current = contract.Slot{DataDir: l.dataDir}
	for s.members[s.current] != nil {
		s.current.Number++
	}
	m, err := s.occupy(ctx, s.current)
	if err != nil {
		return err
	}
	s.members[s.current] = m
	return nil
}

// occupy adopts a slot's supervisor, or starts one. It tries again if that is killed as it starts.
func (s *supervisors) occupy(ctx context.Context, slot contract.Slot) (*member, error) {
	const tries = 3
	for try := 1; ; try++ {
		m, err := s.occupyOnce(ctx, slot)
		if !errors.Is(err, errNoAnswer) || try == tries || ctx.Err() != nil {
			return m, err
		}
	}
}

func (s *supervisors) occupyOnce(ctx context.Context, slot contract.Slot) (*member, error) {
	if slot == s.current {
		if err := os.MkdirAll(string(slot.Dir()), 0o700); err != nil {
			return nil, fmt.Errorf("make the supervisor's folder: %w", err)
		}
	}
	m, lock, err := claim(ctx, slot)
	if err != nil {
		return nil, err
	}
	if m != nil {
		s.launcher.logger.Info("adopted a running supervisor", "folder", slot.Dir())
		return m, nil
	}
	m, err = s.launcher.launch(ctx, slot, lock)
	if err != nil { // Nothing else would stop the dead one's tasks before the server starts them elsewhere.
		return nil, errors.Join(err, supervisor.Sweep(ctx, s.launcher.settings.AgentID, slot))
	}
	return m, nil
}

// keep sees to it that a slot has a supervisor for as long as it needs one.
func (s *supervisors) keep(m *member) {
	slot := m.slot
	pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, MaxInterval: 10 * time.Second, Multiplier: 2}
	for m != nil {
		if slot != s.current {
			m.command(contract.Command{Retire: true})
		}
		began := time.Now()
		m.follow()
		_ = m.watch.Close()
		s.set(slot, nil)
		s.noteFailure(m)
		// A successor ends the tasks of a dead supervisor, so it must not be late. Only a run of deaths is slowed down.
		if time.Since(began) > time.Second {
			pauses.Reset()
		} else {
			s.pause(pauses.NextBackOff())
		}
		m = s.replace(slot, pauses)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, slot)
	s.announceChange()
}

// noteFailure logs the end of a supervisor that this agent has started, unless it was a clean one.
func (s *supervisors) noteFailure(m *member) {
	if m.exited == nil {
		return
	}
	select {
	case err := <-m.exited:
		if err != nil {
			s.launcher.logger.Error("a supervisor has failed", "error", err, "log", m.logTail())
		}
	case <-time.After(exitTimeout): // It has let go of this agent, and goes on with its tasks.
	}
}

// exitTimeout is how long a process takes at most from closing its files until it can be reaped.
const exitTimeout = 100 * time.Millisecond

// replace returns a slot's next supervisor, or nil if it needs none.
func (s *supervisors) replace(slot contract.Slot, pauses backoff.BackOff) *member {
	for s.ctx.Err() == nil {
		isLastTry := s.isLeaving()
		if _, err := os.Stat(slot.Dir().Path(contract.Socket)); isLastTry && err != nil {
			return nil
		}
		m, err := s.occupy(s.ctx, slot)
		if errors.Is(err, errVacant) {
			return nil
		}
		if err == nil {
			s.set(slot, m)
			return m
		}
		s.launcher.logger.Error("cannot start a supervisor", "error", err)
		if isLastTry {
			return nil
		}
		s.pause(pauses.NextBackOff())
	}
	return nil
}

func (s *supervisors) pause(length time.Duration) {
	select {
	case <-time.After(length):
	case <-s.leaving:
	case <-s.ctx.Done():
	}
}

func (s *supervisors) set(slot contract.Slot, m *member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members[slot] = m
	s.announceChange()
	// The agent may have begun to stop while this one was starting.
	if m != nil && s.isLeaving() {
		m.command(contract.Command{Leave: true})
	}
	if m != nil && s.ctx.Err() != nil {
		_ = m.watch.CloseWrite()
	}
}

// announceChange wakes those who wait in all. The caller holds s.mu.
func (s *supervisors) announceChange() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// all waits until each slot in use has a supervisor, and returns them. With one missing, the
// server would take its attempts for gone, and start them elsewhere before they have been ended.
func (s *supervisors) all(ctx context.Context) ([]*member, error) {
	for {
		s.mu.Lock()
		members := slices.Collect(maps.Values(s.members))
		changed := s.changed
		s.mu.Unlock()
		if !slices.Contains(members, nil) {
			return members, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *supervisors) stopTasks() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.leaving)
	for _, m := range s.members {
		if m != nil {
			m.command(contract.Command{Leave: true})
		}
	}
}

func (s *supervisors) isLeaving() bool {
	select {
	case <-s.leaving:
		return true
	default:
		return false
	}
}

// close lets go of the supervisors. It waits for those that exit now, because they are idle or were told to leave.
func (s *supervisors) close() {
	s.mu.Lock()
	s.cancel()
	for _, m := range s.members {
		if m != nil {
			m.signal(syscall.SIGCONT)
			_ = m.watch.CloseWrite() // It may have exited.
		}
	}
	s.mu.Unlock()
	s.keepers.Wait()
}
