package procs

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/model"
)

// ErrEnded refuses a start in a Group that is being terminated.
var ErrEnded = errors.New("the task is ending")

// ErrProcessLimit refuses a start in a Group that has as many processes as it may.
var ErrProcessLimit = errors.New("the task has reached its limit of processes")

// Group is all the processes of one task.
type Group struct {
	tracker *Tracker
	mark    mark
	cgroup  *cgroup.Group // nil on a node without cgroups

	mu        sync.Mutex
	processes []*Process // without the guests that have left
	oomScores oomScores
	firstPID  int // 0 before the first start, and after Close
	firstFork time.Time
	paused    bool
	ended     bool
	closed    bool // its cgroup may be another task's now
	signalled bool // some process had to be ended with a signal
	// These are the totals of the leaders that have been reaped.
	cpuTime model.Duration
	faults  int64
}

// Command is what a runnable starts.
type Command struct {
	Runnable   int
	Step       string // the id of the step that the command is a copy of, if any
	Program    string // its path, if that is not the first of Args
	Args       []string
	Env        []string
	Dir        string
	Files      []uintptr
	Credential *syscall.Credential // nil keeps the supervisor's user
	// HasTerminal makes the first of Files, which is a terminal, the session's own.
	HasTerminal bool
	// IsGuest says that a client has started the command, which is no part of the task's work. Runnable is then ignored.
	IsGuest bool
	// Enter, if set, calls its argument on a thread in the task's mount namespace.
	Enter func(func() error) error
}

// Start runs a command in a session of its own, with one fork and exec.
func (g *Group) Start(command Command) (*Process, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended {
		return nil, ErrEnded
	}
	p := &Process{group: g, mark: g.mark.withRunnable(command.Runnable), step: command.Step, done: make(chan struct{})}
	if command.IsGuest {
		if err := g.markAsGuestLocked(p); err != nil {
			return nil, err
		}
	}
	pidFD := -1
	attr := &syscall.ProcAttr{Dir: command.Dir, Env: command.Env, Files: command.Files,
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: command.HasTerminal, Credential: command.Credential, PidFD: &pidFD}}
	program := cmp.Or(command.Program, command.Args[0])
	fork := func() (err error) {
		p.pid, err = forkMarked(p.mark, func() (int, error) { return syscall.ForkExec(program, command.Args, attr) })
		return err
	}
	launch := fork
	if g.cgroup != nil {
		launch = func() error { return g.cgroup.Fork(attr.Sys, fork) }
	}
	var err error
	if command.Enter != nil {
		err = command.Enter(launch)
	} else {
		offMainThread(func() { err = launch() })
	}
	if errors.Is(err, unix.EAGAIN) && g.isAtProcessLimit() {
		return nil, ErrProcessLimit
	}
	if err != nil {
		return nil, err
	}
	g.processes = append(g.processes, p)
	if g.firstPID == 0 {
		g.firstPID = p.pid
		g.firstFork = time.Now()
	}
	g.scheduleOOMScores(p)
	go p.wait(pidFD)
	if g.paused {
		lister(g.membersLocked).pause()
	}
	return p, nil
}

// minPIDWrapTime is a time within which the kernel cannot use up all process ids and start again.
const minPIDWrapTime = 500 * time.Millisecond

// Members lists the living processes of the task's scripts. After Close there are none.
func (g *Group) Members() []int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.membersLocked()
}

// membersLocked lists the group's living processes. The caller holds g.mu.
func (g *Group) membersLocked() []int {
	if g.firstPID == 0 {
		return nil
	}
	if g.cgroup != nil {
		pids := g.cgroup.Members()
		for _, p := range g.processes { // A process that runs as root may have left the cgroup.
			if !p.Exited() && !slices.Contains(pids, p.pid) {
				pids = append(pids, p.pid)
			}
		}
		return pids
	}
	// Leaders are checked before the scan, so that it sees all children of one that is found dead.
	var livingLeaders []int
	for _, p := range g.processes {
		if !p.Exited() {
			livingLeaders = append(livingLeaders, p.pid)
		}
	}
	isYoung := time.Since(g.firstFork) < minPIDWrapTime && isShortRange(g.firstPID, lastPID())
	if isYoung {
		return takeSnapshot(g.firstPID).members(g, livingLeaders)
	}
	return sharedSnapshot().members(g, livingLeaders)
}

// Pause stops all processes, and those started from now on.
func (g *Group) Pause() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.paused = true
	lister(g.membersLocked).pause()
}

// Resume undoes Pause.
func (g *Group) Resume() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.paused = false
	lister(g.membersLocked).resume()
}

// Terminate ends all processes, and lets no more start. Closing grace ends their time between SIGTERM and SIGKILL.
func (g *Group) Terminate(grace <-chan struct{}) error {
	g.mu.Lock()
	g.endLocked()
	g.mu.Unlock()
	return g.terminate(g.Members, true, grace)
}

// endLocked lets no more processes start, and notes which still run. The caller holds g.mu.
func (g *Group) endLocked() {
	g.ended = true
	for _, p := range g.processes {
		if !p.Exited() {
			p.cutShort.Store(true)
		}
	}
}

// terminate sends the listed processes SIGTERM and, after the grace, SIGKILL. A paused group gets
// only SIGKILL, because its task may already run elsewhere. wholeGroup says that the list covers
// all of the group's processes.
func (g *Group) terminate(list lister, wholeGroup bool, grace <-chan struct{}) error {
	seen := map[int]bool{}
	recording := lister(func() []int {
		members := list()
		for _, pid := range members {
			seen[pid] = true
		}
		return members
	})
	members := recording()
	if len(members) == 0 {
		return nil
	}
	g.mu.Lock()
	g.signalled = true
	paused := g.paused
	g.mu.Unlock()

	if !paused {
		recording.askToEnd(members, grace)
	}
	if wholeGroup {
		g.killCgroup()
	}
	err := recording.kill()
	awaitReaped(seen)
	return err
}

// awaitReaped reaps killed processes, or waits briefly for their parents to. Until then they
// would still answer to `kill -0`, and look alive to a script. It removes them from pids.
func awaitReaped(pids map[int]bool) {
	poll(100*time.Millisecond, func() bool {
		for pid := range pids {
			reaped := reap(pid)
			if reaped || unix.Kill(pid, 0) != nil {
				delete(pids, pid)
			}
		}
		return len(pids) == 0
	})
}

// addUsage adds what a reaped leader has used, which includes the children that it waited for.
func (g *Group) addUsage(cpuTime model.Duration, faults int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cpuTime += cpuTime
	g.faults += faults
}

// Close releases the group and returns what the task used. Call Terminate first.
// The peak is set only for a task so small that its cgroup's readings may have missed it.
func (g *Group) Close() model.Usage {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.processes = nil
	g.firstPID = 0
	g.closed = true
	if g.oomScores.pending != nil {
		g.oomScores.pending.Stop()
	}
	g.tracker.forget(g)
	var usage model.Usage
	if g.cgroup != nil {
		cpu, peak := g.cgroup.Release(!g.signalled, g.faults)
		usage = model.Usage{CPUTime: model.Duration(cpu), PeakMemoryBytes: peak}
	}
	if usage.CPUTime == 0 {
		usage.CPUTime = g.cpuTime
	}
	return usage
}

// ownPeak returns the supervisor's own peak of memory in bytes. It adds a margin, because the
// kernel sums its per-CPU counts lazily.
func ownPeak() int64 {
	const margin = 2 << 20
	var own syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &own)
	return int64(own.Maxrss)<<10 + margin //nolint:unconvert // The field has 32 bits on some machines.
}

var ownPID = os.Getpid()
