package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
)

// member is the agent's handle on one supervisor.
type member struct {
	slot    contract.Slot
	process *os.Process // nil if the supervisor is a part of the agent
	exited  chan error  // gets the result of a supervisor that this agent has started; otherwise nil
	first   contract.Pulse

	sending sync.Mutex
	watch   *contract.Conn
}

// claimTimeout is how long a supervisor may take to start or to exit. Both may have containers to remove.
const claimTimeout = 3 * time.Minute

// errVacant says that a slot's folder is gone, because its supervisor has finished its work.
var errVacant = errors.New("the supervisor has retired")

// claim returns either a slot's living supervisor or, if it has none, its lock.
func claim(ctx context.Context, slot contract.Slot) (*member, *os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	path := slot.Dir().Path(contract.LockFile)
	for {
		held, err := lock(ctx, path, 0)
		switch {
		case err == nil && isStillAt(held, path):
			return nil, held, nil
		case err == nil:
			_ = held.Close()
			continue
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil, errVacant
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, nil, err
		}
		m, err := attach(ctx, slot)
		if err == nil {
			return m, nil, nil
		}
		if _, isFinal := errors.AsType[*versionError](err); isFinal || ctx.Err() != nil {
			return nil, nil, fmt.Errorf("adopt the supervisor in %s: %w", slot.Dir(), err)
		}
		time.Sleep(10 * time.Millisecond) // It is just starting or exiting.
	}
}

// isStillAt reports whether an open file has not been removed.
func isStillAt(file *os.File, path string) bool {
	opened, _ := file.Stat()
	current, _ := os.Stat(path)
	return os.SameFile(opened, current)
}

// attach opens a watch on a supervisor that another agent has started.
func attach(ctx context.Context, slot contract.Slot) (*member, error) {
	watch, err := dialSupervisor(ctx, slot, contract.Open{})
	if err != nil {
		return nil, err
	}
	m := &member{slot: slot, watch: watch, process: peerOf(watch)}
	if err := m.awaitFirstPulse(ctx); err != nil {
		_ = watch.Close()
		return nil, err
	}
	return m, nil
}

func dialSupervisor(ctx context.Context, slot contract.Slot, open contract.Open) (*contract.Conn, error) {
	socket, err := slot.Dir().Dial(ctx, contract.Socket)
	if err != nil {
		return nil, err
	}
	conn := contract.NewConn(socket.(*net.UnixConn))
	if err := conn.Send(open); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// peerOf returns the process at the other end of a connection. That is nil if it lies in another PID namespace.
func peerOf(conn *contract.Conn) (peer *os.Process) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil
	}
	_ = raw.Control(func(fd uintptr) {
		credentials, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil && credentials.Pid > 0 {
			peer, _ = os.FindProcess(int(credentials.Pid)) // It never fails on Unix.
		}
	})
	return peer
}

// versionError refuses a supervisor whose contract this agent does not know.
type versionError struct{ version int }

func (e *versionError) Error() string {
	return fmt.Sprintf("it speaks version %d, and this agent %d to %d: run the release that started it until its tasks have ended, or send it SIGTERM to requeue them",
		e.version, contract.OldestVersion, contract.Version)
}

var errNoAnswer = errors.New("the supervisor did not answer")

// keepContinuing wakes a supervisor that somebody has stopped, until ctx ends.
func (m *member) keepContinuing(ctx context.Context) {
	ticker := time.NewTicker(pulseInterval(0))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			m.signal(syscall.SIGCONT)
		case <-ctx.Done():
			return
		}
	}
}

func (m *member) awaitFirstPulse(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	stopClosing := context.AfterFunc(ctx, func() { _ = m.watch.Close() })
	defer stopClosing()
	go m.keepContinuing(ctx)
	if _, err := m.watch.Receive(&m.first); err != nil {
		return fmt.Errorf("%w (%w); its log ends: %s", errNoAnswer, err, m.logTail())
	}
	if version := m.first.Version; version < contract.OldestVersion || version > contract.Version {
		return &versionError{version}
	}
	if m.first.Error != "" {
		return errors.New(m.first.Error)
	}
	return nil
}

// command sends a command. If the supervisor is gone, follow notices that.
func (m *member) command(command contract.Command) {
	m.sending.Lock()
	defer m.sending.Unlock()
	_ = m.watch.Send(command)
}

func (m *member) signal(signal syscall.Signal) {
	if m.process != nil {
		_ = m.process.Signal(signal) // It may have exited.
	}
}

// A supervisor is asked for a pulse twenty times in a lease, within these bounds.
const (
	minPulseInterval = 50 * time.Millisecond
	maxPulseInterval = time.Second
	// minSilence is the least time after which a supervisor that does not answer is killed.
	minSilence = 30 * time.Second
)

// follow returns once the supervisor has closed the watch. Only a running supervisor pauses its tasks
// when their lease ends. So follow continues one that was stopped, and kills one that is silent for a whole lease.
func (m *member) follow() {
	pulses := make(chan contract.Pulse)
	go func() {
		defer close(pulses)
		for {
			var pulse contract.Pulse
			if _, err := m.watch.Receive(&pulse); err != nil {
				return
			}
			pulses <- pulse
		}
	}()
	lease := time.Duration(m.first.Lease)
	ticker := time.NewTicker(pulseInterval(lease))
	defer ticker.Stop()
	// Silence is counted in ticks, so that none is charged for a time in which the agent itself was frozen.
	missed := 0
	for {
		select {
		case pulse, alive := <-pulses:
			if !alive {
				return
			}
			missed = 0
			if time.Duration(pulse.Lease) != lease {
				lease = time.Duration(pulse.Lease)
				ticker.Reset(pulseInterval(lease))
			}
		case <-ticker.C:
			switch silence := time.Duration(missed) * pulseInterval(lease); {
			case missed == 0:
				m.command(contract.Command{})
			case silence < max(lease, minSilence):
				m.signal(syscall.SIGCONT)
			default:
				m.signal(syscall.SIGKILL)
			}
			missed++
		}
	}
}

func pulseInterval(lease time.Duration) time.Duration {
	if lease == 0 { // The first lease may be a short one.
		return 4 * minPulseInterval
	}
	return min(max(lease/20, minPulseInterval), maxPulseInterval)
}

// logTail returns the end of the supervisor's log.
func (m *member) logTail() string {
	const maxBytes = 8 << 10
	text, _ := m.slot.Dir().Read(contract.LogFile) // A supervisor within the agent has none.
	return text[max(0, len(text)-maxBytes):]
}
