package runner

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/model"
)

// signalQueue puts the server's signals in order. Attempt.mu guards it.
type signalQueue struct {
	lastSeq   int
	delivered chan struct{} // closed once the last has been delivered
}

// Signal delivers a signal from the server, unless it has had that one before.
func (a *Attempt) Signal(seq int, d model.Delivery) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if seq <= a.signals.lastSeq {
		return
	}
	previous := a.signals.delivered
	delivered := make(chan struct{})
	a.signals = signalQueue{lastSeq: seq, delivered: delivered}
	go func() {
		defer close(delivered)
		if previous != nil {
			<-previous
		}
		a.deliver(d)
	}()
}

// deliver sends a signal to the processes that it is meant for, and notes that in the log.
func (a *Attempt) deliver(d model.Delivery) {
	if err := a.node.Lease.Await(a.ctx); err != nil && a.isPaused() { // SIGCONT must not end a pause.
		return
	}
	signal := syscall.Signal(d.Signal.Number())
	var found bool
	if d.Target == model.SignalSteps {
		found = a.SignalSteps(d.Step, signal)
	} else {
		found = a.signalRunnables(signal, a.choose(signal, d.Target))
	}
	if found {
		a.log.Record(0, "Task %s was sent %s", a.taskID(), signalName(signal))
	} else if a.runsHere(0) {
		a.log.Notice(0, "%s reached no process on node %s, since none that it was meant for was running", signalName(signal), a.node.Name)
	}
}

// choose lists the processes that get a signal. Without a target it spares those that the signal
// would only kill, such as the shell around a program, as long as some other process expects it.
func (a *Attempt) choose(signal syscall.Signal, target model.SignalTarget) []int {
	pids := a.candidates(signal, target)
	if target != "" || isForAll(signal) {
		return pids
	}
	handlers := procs.Handlers(signal, pids)
	if len(handlers) > 0 || a.isFurtherNode() { // Only the script's node may decide that the job is to die.
		return handlers
	}
	return pids
}

// isForAll reports whether a signal does its work without a handler.
func isForAll(signal syscall.Signal) bool {
	return signal == unix.SIGKILL || signal == unix.SIGSTOP || signal == unix.SIGCONT
}

// candidates lists the processes of a target, as far as the supervisor can see them.
func (a *Attempt) candidates(signal syscall.Signal, target model.SignalTarget) (pids []int) {
	group, runnables := a.runningNow()
	if group == nil {
		return nil
	}
	if target == model.SignalSteps {
		return group.StepMembers("")
	}
	for _, r := range runnables {
		_, isScript := r.(*script)
		switch first := r.target().PID; {
		case first == 0:
		case target == model.SignalScript:
			pids = append(pids, first)
		case !isScript:
			pids = append(pids, procs.Tree(first)...)
		}
	}
	if target == model.SignalScript {
		return pids
	}
	members := group.OwnMembers()
	if !isForAll(signal) { // A step's client would pass the signal on, and its copies would get it twice.
		isClient := func(pid int) bool { return slices.Contains(a.task.Launch.Commands, procs.Name(pid)) }
		members = slices.DeleteFunc(members, isClient)
	}
	return append(pids, members...)
}

// signalRunnables sends a signal to some of the task's processes, and reports whether it has reached any.
func (a *Attempt) signalRunnables(signal syscall.Signal, pids []int) (found bool) {
	group, runnables := a.runningNow()
	if group == nil {
		return false
	}
	group.Signal(signal, pids)
	found = len(pids) > 0
	for _, r := range runnables {
		switch r := r.(type) {
		case *sidecarRun:
			r.Signal(signal, pids)
		case *containerRun:
			found = found || r.container.PID == 0
			if err := r.signal(signal, pids); err != nil {
				a.log.Notice(r.index, "%s has not reached all of the container's processes: %v", signalName(signal), err)
			}
		}
	}
	return found
}

// signal sends a signal to those of some processes that are in the container. If the
// supervisor cannot see into the container, its first process gets the signal.
func (c *containerRun) signal(signal syscall.Signal, pids []int) (err error) {
	first := c.container.PID
	var others []int
	if first != 0 {
		others = procs.Tree(first)[1:]
	}
	if first == 0 || slices.Contains(pids, first) {
		err = c.container.Signal(context.Background(), signal)
	}
	for _, pid := range others {
		if slices.Contains(pids, pid) && errors.Is(unix.Kill(pid, signal), unix.EPERM) {
			err = errors.New("the agent does not run as root")
		}
	}
	return err
}

// runningNow returns the group of the task's scripts, which is nil at first, and the runnables that run.
func (a *Attempt) runningNow() (*procs.Group, []running) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.group, slices.Clone(a.running)
}

// addRunning lets signals reach a runnable, until remove is called.
func (a *Attempt) addRunning(r running) (remove func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running = append(a.running, r)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.running = slices.DeleteFunc(a.running, func(other running) bool { return other == r })
	}
}
