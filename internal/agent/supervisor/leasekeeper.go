package supervisor

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/candor-batch/candor/internal/agent/lease"
	"github.com/candor-batch/candor/internal/agent/runner"
)

// maxMargin is the earliest that tasks pause before the server's lease ends.
const maxMargin = 10 * time.Second

// leaseKeeper lets tasks run only while the node holds the server's lease, because after
// that the server may start them elsewhere. It pauses them one margin before the lease ends.
type leaseKeeper struct {
	lease  *lease.Lease
	tasks  *tasks
	logger *slog.Logger
	length atomic.Int64 // of the server's lease, in nanoseconds; 0 until the first session

	mu     sync.Mutex
	timer  *time.Timer // calls check
	paused bool
}

func newLeaseKeeper(clock *lease.Lease, tasks *tasks, logger *slog.Logger) *leaseKeeper {
	k := &leaseKeeper{lease: clock, tasks: tasks, logger: logger}
	k.timer = time.AfterFunc(time.Hour, k.check)
	k.timer.Stop() // The first lease starts it.
	return k
}

// pauseTime is when tasks must pause, if the last frame that the server has heard was sent at a time.
func (k *leaseKeeper) pauseTime(sent time.Time) time.Time {
	length := time.Duration(k.length.Load())
	margin := min(length/5, maxMargin)
	return sent.Add(length - margin)
}

// begin starts a new lease, counted from when the greeting was sent. It calls stopStale
// before it resumes any task, so that one which has moved elsewhere never runs again.
func (k *leaseKeeper) begin(sent time.Time, length time.Duration, stopStale func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pauseIfLapsed() // A supervisor that was frozen until now may not have noticed the lapse yet.
	stopStale()
	k.length.Store(int64(length))
	k.lease.Grant(k.pauseTime(sent))
	k.timer.Reset(k.lease.Left())
	if k.paused && k.holds() {
		k.paused = false
		k.tasks.each((*runner.Attempt).Resume)
	}
}

// renew extends the lease, counted from when the acknowledged frame was sent.
// It does nothing once the lease has lapsed.
func (k *leaseKeeper) renew(sent time.Time) { k.lease.Extend(k.pauseTime(sent)) }

// holds reports whether tasks may run now.
func (k *leaseKeeper) holds() bool { return k.lease.Left() > 0 }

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
	lapsed := k.length.Load() > 0 && !k.holds()
	if lapsed && !k.paused {
		k.paused = true
		k.tasks.each((*runner.Attempt).Pause)
		k.logger.Warn("the lease has run out: tasks are paused until the server answers")
	}
}

func (k *leaseKeeper) close() { k.timer.Stop() }
