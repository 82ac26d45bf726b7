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

// maxMargin bounds how long before the end of the server's lease tasks pause.
const maxMargin = 10 * time.Second

// tenure keeps tasks running only while the server's lease holds. The
// agent pauses them a margin before its end, and the watchdog half a margin before.
type tenure struct {
	lease    *lease.Lease
	watchdog *watchdog.Watchdog
	tasks    *tasks
	logger   *slog.Logger

	mu     sync.Mutex
	length time.Duration // of the server's lease; 0 until it has said
	timer  *time.Timer
	paused bool
}

func newTenure(tasks *tasks, folder *folder, scope procs.Scope, logger *slog.Logger) (_ *tenure, err error) {
	t := &tenure{lease: lease.New(), tasks: tasks, logger: logger}
	t.timer = time.AfterFunc(time.Hour, t.check)
	t.timer.Stop()
	t.watchdog, err = watchdog.Start(watchdog.Config{Scope: scope, EngineID: folder.instance(), Lock: folder.watchdog, Paused: t.overrule}, logger)
	return t, err
}

func (t *tenure) margin() time.Duration { return min(t.length/5, maxMargin) }

// begin starts a lease that counts from sent. It calls stopStale before any
// paused task may go on.
func (t *tenure) begin(sent time.Time, length time.Duration, stopStale func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pauseIfLapsed() // an agent that has just been thawed may not have noticed yet
	stopStale()
	t.length = length
	t.lease.Grant(sent.Add(length - t.margin()))
	t.tellWatchdog(sent)
	t.timer.Reset(t.lease.Left())
	if t.paused && t.holds() {
		t.paused = false
		t.tasks.each((*runner.Attempt).Resume)
	}
}

// renew counts the lease from sent, unless it has lapsed.
func (t *tenure) renew(sent time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lease.Extend(sent.Add(t.length - t.margin())) {
		t.tellWatchdog(sent)
	}
}

func (t *tenure) tellWatchdog(sent time.Time) {
	t.watchdog.PauseAt(sent.Add(t.length-t.margin()/2), t.margin()/4)
}

func (t *tenure) holds() bool { return t.lease.Left() > 0 }

// fraction is a part of the lease, but at most limit.
func (t *tenure) fraction(divisor int, limit time.Duration) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.length == 0 {
		return limit
	}
	return min(t.length/time.Duration(divisor), limit)
}

// check runs when the lease would have ended, had nothing renewed it.
func (t *tenure) check() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pauseIfLapsed(); !t.paused {
		t.timer.Reset(t.lease.Left())
	}
}

func (t *tenure) pauseIfLapsed() {
	if t.length > 0 && !t.paused && !t.holds() {
		t.paused = true
		t.tasks.each((*runner.Attempt).Pause)
		t.logger.Warn("the lease has run out: tasks are paused until the server answers")
	}
}

// overrule undoes a pause of the watchdog's that crossed with a new lease.
func (t *tenure) overrule() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holds() {
		t.tasks.each((*runner.Attempt).Resume)
	}
}

func (t *tenure) close() {
	t.watchdog.Close()
	t.timer.Stop()
}
