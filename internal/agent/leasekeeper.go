package agent

import (
	"log/slog"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/agent/lease"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/agent/watchdog"
)

// maxMargin is the earliest that tasks pause before the server's lease ends.
const maxMargin = 10 * time.Second

// leaseKeeper lets tasks run only while the node holds the server's lease, because after
// that the server may start them elsewhere. It pauses them one margin before the lease
// ends. In case the agent is frozen, the watchdog does the same half a margin later.
type leaseKeeper struct {
	lease    *lease.Lease
	watchdog *watchdog.Watchdog
	tasks    *tasks
	logger   *slog.Logger

	mu     sync.Mutex
	length time.Duration // of the server's lease; 0 until the first connection
	timer  *time.Timer   // calls check
	paused bool
}

func newLeaseKeeper(clock *lease.Lease, tasks *tasks, folder *folder, scope procs.Scope, logger *slog.Logger) (*leaseKeeper, error) {
	k := &leaseKeeper{lease: clock, tasks: tasks, logger: logger}
	k.timer = time.AfterFunc(time.Hour, k.check)
	k.timer.Stop() // The first lease starts it.
	var err error
	k.watchdog, err = watchdog.Start(watchdog.Config{Scope: scope, EngineID: folder.instance(), Lock: folder.watchdog, Paused: k.undoLatePause}, logger)
	return k, err
}

func (k *leaseKeeper) margin() time.Duration { return min(k.length/5, maxMargin) }

// begin starts a new lease, counted from when the agent sent its greeting. It calls
// stopStale before it resumes any task, so that one which has moved elsewhere never runs again.
func (k *leaseKeeper) begin(sent time.Time, length time.Duration, stopStale func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pauseIfLapsed() // An agent that was frozen until now may not have noticed the lapse yet.
	stopStale()
	k.length = length
	k.lease.Grant(sent.Add(length - k.margin()))
	k.tellWatchdog(sent)
	k.timer.Reset(k.lease.Left())
	if k.paused && k.holds() {
		k.paused = false
		k.tasks.each((*runner.Attempt).Resume)
	}
}

// renew extends the lease, counted from when the acknowledged frame was sent.
// It does nothing once the lease has lapsed.
func (k *leaseKeeper) renew(sent time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	extended := k.lease.Extend(sent.Add(k.length - k.margin()))
	if extended {
		k.tellWatchdog(sent)
	}
}

func (k *leaseKeeper) tellWatchdog(sent time.Time) {
	deadline := sent.Add(k.length - k.margin()/2)
	k.watchdog.PauseAt(deadline, k.margin()/4)
}

// holds reports whether tasks may run now.
func (k *leaseKeeper) holds() bool { return k.lease.Left() > 0 }

// fraction returns the lease's length over divisor, but at most limit. Before the first lease it returns limit.
func (k *leaseKeeper) fraction(divisor int, limit time.Duration) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.length == 0 {
		return limit
	}
	return min(k.length/time.Duration(divisor), limit)
}

// check runs when the lease was due to end. If it has been renewed meanwhile, check sets the timer again.
func (k *leaseKeeper) check() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pauseIfLapsed()
	if !k.paused {
		k.timer.Reset(k.lease.Left())
	}
}

// pauseIfLapsed pauses all tasks if the lease has run out. The caller holds k.mu.
func (k *leaseKeeper) pauseIfLapsed() {
	lapsed := k.length > 0 && !k.holds()
	if lapsed && !k.paused {
		k.paused = true
		k.tasks.each((*runner.Attempt).Pause)
		k.logger.Warn("the lease has run out: tasks are paused until the server answers")
	}
}

// undoLatePause resumes the tasks if the watchdog paused them just as a new lease began.
func (k *leaseKeeper) undoLatePause() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.holds() {
		k.tasks.each((*runner.Attempt).Resume)
	}
}

func (k *leaseKeeper) close() {
	k.watchdog.Close()
	k.timer.Stop()
}
