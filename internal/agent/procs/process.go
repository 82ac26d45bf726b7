package procs

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/model"
)

// Process is the first process of a runnable, and the leader of its session.
type Process struct {
	group  *Group
	mark   mark
	pid    int
	done   chan struct{}
	status syscall.WaitStatus
	usage  model.Usage

	cutShort atomic.Bool
}

// WasCutShort reports whether the process still ran when its Group was terminated.
func (p *Process) WasCutShort() bool { return p.cutShort.Load() }

// Done is closed once the process has exited. Its daemons may live on.
func (p *Process) Done() <-chan struct{} { return p.done }

// Status waits for the process's exit.
func (p *Process) Status() syscall.WaitStatus {
	<-p.done
	return p.status
}

// Usage waits for the exit. It includes the children that the process has waited for.
func (p *Process) Usage() model.Usage {
	<-p.done
	if p.usage.PeakMemoryBytes <= ownPeak() { // a child's peak starts at its parent's
		return model.Usage{CPUTime: p.usage.CPUTime}
	}
	return p.usage
}

// Identity is the process's id, and what MarkOf gives for all that come of it.
func (p *Process) Identity() (pid int, mark uint64) { return p.pid, uint64(p.mark) }

// MarkOf is 0 for a process that bears no mark.
func MarkOf(pid int) uint64 { return uint64(markOf(pid)) }

// Exited asks the kernel, which may know before Done does.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return peekZombie(unix.P_PID, p.pid) != 0 || unix.Kill(p.pid, 0) == unix.ESRCH
	}
}

// Terminate ends the process and all that came of it, but no other runnable's.
func (p *Process) Terminate() error { return p.group.terminate(p.family, false) }

// family lists the process and all that came of it, as far as they live.
func (p *Process) family() []int {
	return lookUp(p.group.members()).family(func(_ int, e entry) bool { return p.claims(e) })
}

// claims reports whether a process came of this one. The session covers those
// that have lost the mark, as sudo's children do. Its number may have passed to
// a stranger, but not to one whose parent is the agent.
func (p *Process) claims(e entry) bool {
	return e.mark == p.mark || e.session == p.pid && e.parent == ownPID && e.mark.node() != p.mark.node()
}

func (p *Process) wait(pidFD int) {
	awaitReadable(pidFD, func() bool { return peekZombie(unix.P_PID, p.pid) != 0 })
	var used syscall.Rusage
	for {
		if _, err := syscall.Wait4(p.pid, &p.status, 0, &used); !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	leaders.Delete(p.pid)
	p.usage = model.Usage{CPUTime: model.Duration(used.Utime.Nano() + used.Stime.Nano()), PeakMemoryBytes: int64(used.Maxrss) << 10} //nolint:unconvert // 32 bits on some machines
	p.group.count(p.usage)
	close(p.done)
}

// awaitReadable waits on Go's poller, so that a running task holds no thread. It
// returns at once on a kernel without pidfds, and closes the one that it gets.
func awaitReadable(pidFD int, ready func() bool) {
	if pidFD < 0 {
		return
	}
	_, _ = unix.FcntlInt(uintptr(pidFD), unix.F_SETFL, unix.O_NONBLOCK)
	file := os.NewFile(uintptr(pidFD), "pidfd")
	defer file.Close()
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool { return ready() })
	}
}
