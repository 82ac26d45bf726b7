package procs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A script often sends its output through a filter, as in `exec > >(tee file)`. The filter
// is still at work when the script exits, and must not be taken for a daemon.
const (
	// busyTimeout is how long any leftover process may go on while it uses a CPU or a disk.
	busyTimeout = time.Second
	// filterTimeout is how long a filter may take to process the rest of its input.
	filterTimeout = 30 * time.Second
	// stallTimeout ends the wait for a filter that neither reads nor runs.
	stallTimeout = 2 * time.Second
)

// AwaitFilters waits until the processes that p has left behind have passed its output on.
// It does not wait for a daemon that sleeps. It reports whether any process is still left.
func (p *Process) AwaitFilters(ctx context.Context) (anyLeft bool) {
	began := time.Now()
	lastProgress := began
	var before activity
	poll(filterTimeout, func() bool {
		family := p.family()
		anyLeft = len(family) > 0
		now := activityOf(family)
		if now.busy || now != before {
			lastProgress = time.Now()
		}
		before = now
		switch {
		case ctx.Err() != nil:
			return true
		case now.filtering:
			return time.Since(lastProgress) > stallTimeout
		}
		return !now.busy || time.Since(began) > busyTimeout
	})
	return anyLeft
}

// HasPipeReader reports whether this process or any of its descendants reads from a pipe.
func (p *Process) HasPipeReader() bool { return slices.ContainsFunc(p.family(), readsPipe) }

// HasPipeReader reports whether any of the task's own processes reads from a pipe.
func (g *Group) HasPipeReader() bool { return slices.ContainsFunc(g.OwnMembers(), readsPipe) }

func readsPipe(pid int) bool { return inputOf(pid).isPipe }

// activity is what some processes are doing at one moment.
type activity struct {
	busy      bool // one of them runs, or waits for a disk
	filtering bool // one of them has input left, or has reached the end of it
	unread    int  // the bytes in all their input pipes
}

func activityOf(pids []int) (sum activity) {
	for _, pid := range pids {
		// The input is checked first, so that a process which has just emptied it is then seen running.
		in := inputOf(pid)
		sum.unread += in.unread
		sum.filtering = sum.filtering || in.unread > 0 || in.ended
		sum.busy = sum.busy || isBusy(pid)
	}
	return sum
}

func isBusy(pid int) bool {
	stat, err := statOf(pid)
	return err == nil && (stat.State == "R" || stat.State == "D")
}

// input is the state of a process's standard input.
type input struct {
	isPipe bool
	ended  bool // nobody can write to it any more
	unread int
}

func inputOf(pid int) input {
	pipe, isPipe := openPipe(pid, unix.Stdin, unix.O_RDONLY)
	if pipe < 0 {
		return input{isPipe: isPipe}
	}
	defer unix.Close(pipe)
	events := []unix.PollFd{{Fd: int32(pipe)}}
	_, _ = unix.Poll(events, 0)
	unread, _ := unix.IoctlGetUint32(pipe, unix.TIOCINQ)
	return input{isPipe: true, ended: events[0].Revents&unix.POLLHUP != 0, unread: int(unread)}
}

// isOutputFull reports whether a process's output or errors go to a pipe that has no room.
func isOutputFull(pid int) bool {
	return slices.ContainsFunc([]int{unix.Stdout, unix.Stderr}, func(fd int) bool {
		pipe, _ := openPipe(pid, fd, unix.O_WRONLY)
		if pipe < 0 {
			return false
		}
		defer unix.Close(pipe)
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pipe), Events: unix.POLLOUT}}, 0)
		return err == nil && ready == 0
	})
}

// openPipe opens the pipe behind a process's descriptor. It returns -1 if that is no pipe, or cannot be opened.
func openPipe(pid, fd, mode int) (pipe int, isPipe bool) {
	// With O_PATH nothing is really opened, which matters if the file is a device.
	handle, err := unix.Open(fmt.Sprintf("/proc/%d/fd/%d", pid, fd), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, false
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if unix.Fstat(handle, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return -1, false
	}
	pipe, err = unix.Open(fmt.Sprint("/proc/self/fd/", handle), mode|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, true
	}
	return pipe, true
}
