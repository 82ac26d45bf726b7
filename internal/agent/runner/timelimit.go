package runner

import (
	"context"
	"sync"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/model"
)

// timeLimit is a task's maxRunDuration, which the server may change at any time.
type timeLimit struct {
	mu           sync.Mutex
	allowed      time.Duration // 0 for no limit
	hasStarted   bool
	start        time.Duration // on the lease's clock
	hasWarned    bool
	stopWatching context.CancelFunc
}

// startTimeLimit starts the task's clock.
func (a *Attempt) startTimeLimit() {
	t := &a.timeLimit
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hasStarted = true
	t.start = a.node.Lease.Now()
	a.watchTimeLimit()
}

// SetTimeLimit replaces the task's maxRunDuration, which still counts from its start. Zero means none.
func (a *Attempt) SetTimeLimit(allowed time.Duration) {
	t := &a.timeLimit
	t.mu.Lock()
	defer t.mu.Unlock()
	if allowed == t.allowed {
		return
	}
	t.allowed = allowed
	if t.hasStarted {
		a.watchTimeLimit()
	}
}

// currentLimit is nil if the task has no limit, or has not started.
func (a *Attempt) currentLimit() *limit {
	a.timeLimit.mu.Lock()
	defer a.timeLimit.mu.Unlock()
	return a.currentLimitLocked()
}

func (a *Attempt) currentLimitLocked() *limit {
	t := &a.timeLimit
	if !t.hasStarted || t.allowed <= 0 {
		return nil
	}
	return &limit{cause: model.CauseTaskTimeout, clock: a.node.Lease, start: t.start, allowed: t.allowed}
}

// watchTimeLimit sets the timers for the limit as it is now. The caller holds a.timeLimit.mu.
func (a *Attempt) watchTimeLimit() {
	t := &a.timeLimit
	if t.stopWatching != nil {
		t.stopWatching()
	}
	l := a.currentLimitLocked()
	if l == nil {
		return
	}
	ctx, stop := context.WithCancel(a.ctx)
	t.stopWatching = stop
	go l.enforce(ctx, a.end)

	warning := a.task.WarnSignal
	if warning == nil {
		return
	}
	due := max(l.start, l.deadline()-time.Duration(warning.Before))
	if due > l.clock.Now() { // A task that has been given more time needs another warning.
		t.hasWarned = false
	}
	go a.warn(ctx, l, due)
}

// A warning that is due soon after the task's start waits for the program to set its handler.
// Otherwise it would kill the program, or find none.
const (
	handlerTimeout  = 30 * time.Second // from the task's start
	handlerInterval = 200 * time.Millisecond
)

// warn sends the warning signal when it is due, unless ctx ends before.
func (a *Attempt) warn(ctx context.Context, l *limit, due time.Duration) {
	warning := a.task.WarnSignal
	signal := syscall.Signal(warning.Signal.Number())
	halfway := due + (l.deadline()-due)/2
	latest := min(l.start+handlerTimeout, halfway)
	for at := due; ; at = min(l.clock.Now()+handlerInterval, latest) {
		if l.clock.SleepUntil(ctx, at) != nil {
			return
		}
		if at >= latest || isForAll(signal) || len(procs.Handlers(signal, a.candidates(signal, warning.Target))) > 0 {
			break
		}
	}
	if !a.takeWarning(ctx) {
		return
	}
	if a.runsHere(0) {
		a.log.Notice(0, "the task is sent %s, as its maxRunDuration of %v is nearly over", signalName(signal), model.Duration(l.allowed))
	}
	a.deliver(model.Delivery{Signal: warning.Signal, Target: warning.Target})
}

// takeWarning reports whether the warning of the limit that ctx belongs to is still to be sent.
func (a *Attempt) takeWarning(ctx context.Context) bool {
	t := &a.timeLimit
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hasWarned || ctx.Err() != nil {
		return false
	}
	t.hasWarned = true
	return true
}
