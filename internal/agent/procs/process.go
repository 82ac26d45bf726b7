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
	step   string // see Command.Step
	pid    int
	done   chan struct{}
	status syscall.WaitStatus
	usage  model.Usage

	isGuest  bool
	cutShort atomic.Bool
}

// WasCutShort reports whether the process still ran when its Group was terminated.
func (p *Process) WasCutShort() bool { return p.cutShort.Load() }

// Done is closed once the process has exited. Its daemons may live on.
func (p *Process) Done() <-chan struct{} { return p.done }

// Status waits for the process to exit, and returns how it did.
func (p *Process) Status() syscall.WaitStatus {
	<-p.done
	return p.status
}

// Usage waits for the process to exit, and returns what it used, including the children that it waited for.
// The peak is that of the largest of them, with the files that it had mapped.
func (p *Process) Usage() model.Usage {
	<-p.done
	// A child inherits the supervisor's peak, so only a higher peak can be the process's own.
	if p.usage.PeakMemoryBytes <= ownPeak() {
		return model.Usage{CPUTime: p.usage.CPUTime}
	}
	return p.usage
}

// Identity returns the process's id, and the mark that it and all of its descendants carry.
func (p *Process) Identity() (pid int, mark uint64) { return p.pid, uint64(p.mark) }

// MarkOf returns a process's mark, or 0 if it has none.
func MarkOf(pid int) uint64 { return uint64(markOf(pid)) }

// Exited reports whether the process has exited. It asks the kernel, so it may be true before Done is closed.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return peekZombie(unix.P_PID, p.pid) != 0 || unix.Kill(p.pid, 0) == unix.ESRCH
	}
}

// Terminate ends the process and its descendants, but leaves the task's other runnables alone.
func (p *Process) Terminate(grace <-chan struct{}) error {
	return p.group.terminate(p.family, false, grace)
}

// family lists those of the process and its descendants that are alive.
func (p *Process) family() []int {
	return lookUp(p.group.Members()).family(p.owns)
}

// owns reports whether a process is p itself or descends from it.
func (p *Process) owns(e entry) bool {
	if e.mark == p.mark {
		return true
	}
	// The session identifies descendants that have lost the mark, as sudo's children do. The
	// session's id may have been reused by an unrelated process, but the supervisor is not the parent of that.
	lostMark := e.mark.supervisor() != p.mark.supervisor()
	return lostMark && e.session == p.pid && e.parent == ownPID
}

// wait reaps the process once it exits, and records its status and usage.
func (p *Process) wait(pidFD int) {
	awaitReadable(pidFD, func() bool { return peekZombie(unix.P_PID, p.pid) != 0 })
	var used syscall.Rusage
	for {
		_, err := syscall.Wait4(p.pid, &p.status, 0, &used)
		if !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	leaders.Delete(p.pid)
	p.usage = model.Usage{
		CPUTime:         model.Duration(used.Utime.Nano() + used.Stime.Nano()),
		PeakMemoryBytes: int64(used.Maxrss) << 10, //nolint:unconvert // The field has 32 bits on some machines.
	}
	p.group.addUsage(p.usage.CPUTime, int64(used.Minflt+used.Majflt)) //nolint:unconvert // The fields have 32 bits on some machines.
	close(p.done)
}

// awaitReadable waits on a pidfd until ready is true, and closes it. It uses Go's poller, so that
// a running task occupies no thread. On a kernel without pidfds it returns at once.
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
