package supervisor

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/agent/spool"
	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// tasks holds the attempts that the server has assigned to this node, and decides when each starts.
type tasks struct {
	node    *runner.Node
	spool   *spool.Spool
	limit   *fileLimit
	onIdle  func()        // called when the last attempt has reported its end
	leaving chan struct{} // closed once nothing more may start
	leave   func()        // stops all attempts, including any that the server assigns from now on
	all     sync.WaitGroup
	count   atomic.Int64 // of the attempts in all

	mu       sync.Mutex
	attempts map[model.AttemptID]*runner.Attempt // both running and waiting
	running  contract.Busy
	waiting  []*waitingAttempt // oldest first
	hasAsked bool              // an end has been reported at once since the last assignments came
}

// waitingAttempt is an attempt that has not started yet. Most start at once. A prefetched
// one waits until another attempt leaves it a slot, which saves a round trip to the server.
type waitingAttempt struct {
	assignment *agentproto.Assignment
	attempt    *runner.Attempt
	reports    *spool.Queue
	// expiry gives a prefetched attempt back to the server if no slot frees up in time.
	expiry *time.Timer
	// hasFiles says that the limit on open files has had room for it.
	hasFiles bool
}

// waitsFor reports whether the attempt may take over a slot of a job.
func (w *waitingAttempt) waitsFor(job int64) bool {
	return w.assignment.Attempt.Job == job || slices.Contains(w.assignment.SlotJobs, job)
}

func newTasks(node *runner.Node, spool *spool.Spool, limit *fileLimit, onIdle func()) *tasks {
	t := &tasks{
		onIdle:   onIdle,
		node:     node,
		spool:    spool,
		limit:    limit,
		leaving:  make(chan struct{}),
		attempts: map[model.AttemptID]*runner.Attempt{},
		running:  contract.Busy{},
	}
	t.leave = sync.OnceFunc(func() {
		close(t.leaving)
		t.each(func(attempt *runner.Attempt) { attempt.Stop(model.StopShutdown) })
	})
	return t
}

// apply carries out the orders in one frame from the server.
func (t *tasks) apply(frame *agentproto.FromServer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, assignment := range frame.Assign {
		t.admit(assignment)
		t.hasAsked = false
	}
	for _, stop := range frame.Stop {
		if attempt := t.attempts[stop.Attempt]; attempt != nil {
			if stop.DropOutputs {
				attempt.DropOutputs()
			}
			attempt.Stop(stop.Reason)
			t.startNow(stop.Attempt)
		}
	}
	for _, release := range frame.Release {
		if attempt := t.attempts[release.Attempt]; attempt != nil {
			attempt.Release(release.Through)
		}
	}
	for _, pin := range frame.Pin {
		if attempt := t.attempts[pin.Attempt]; attempt != nil {
			attempt.Pin(pin.Images)
		}
	}
	t.amend(frame)
	if frame.Recall {
		t.recall()
	}
	// Attempts start last, so that one which the same frame stops never runs.
	for _, assignment := range frame.Assign {
		if assignment.Slots == 0 {
			t.startNow(assignment.Attempt)
		}
	}
	for _, w := range t.fillSlots() {
		go t.runInTurn(w)
	}
}

// amend passes on the new time limits and the signals in a frame. The caller holds t.mu.
func (t *tasks) amend(frame *agentproto.FromServer) {
	for _, limit := range frame.Limit {
		if attempt := t.attempts[limit.Attempt]; attempt != nil {
			attempt.SetTimeLimit(time.Duration(limit.MaxRunDuration))
		}
	}
	for _, order := range frame.Signal {
		if attempt := t.attempts[order.Attempt]; attempt != nil {
			attempt.Signal(order.Seq, order.Delivery)
		}
	}
}

// admit queues an assigned attempt, unless the node already has it. The caller holds t.mu.
func (t *tasks) admit(assignment agentproto.Assignment) {
	id := assignment.Attempt
	reports := t.spool.Begin(id)
	if reports == nil {
		return
	}
	attempt := t.node.New(assignment, reports)
	if t.isLeaving() {
		attempt.Stop(model.StopShutdown)
	}
	t.attempts[id] = attempt
	t.all.Add(1)
	t.count.Add(1)

	w := &waitingAttempt{assignment: &assignment, attempt: attempt, reports: reports}
	t.waiting = append(t.waiting, w)
	if assignment.Slots > 0 {
		w.expiry = time.AfterFunc(agentproto.PrefetchTimeout, func() { t.expire(w) })
	}
}

// expire gives a prefetched attempt back to the server, if it is still waiting.
func (t *tasks) expire(w *waitingAttempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.Contains(t.waiting, w) {
		t.giveBack(w)
	}
}

// recall gives back all prefetched attempts that are still waiting. The caller holds t.mu.
func (t *tasks) recall() {
	for _, w := range slices.Clone(t.waiting) {
		if w.assignment.Slots > 0 {
			t.giveBack(w)
		}
	}
}

// giveBack ends a waiting attempt without running it. The caller holds t.mu.
func (t *tasks) giveBack(w *waitingAttempt) {
	w.attempt.Stop(model.StopUnused)
	t.startNow(w.assignment.Attempt)
}

// startNow starts an attempt if it still waits, whether or not a slot is free. If the attempt has
// been stopped, it runs nothing and only reports its end. The caller holds t.mu.
func (t *tasks) startNow(id model.AttemptID) {
	at := slices.IndexFunc(t.waiting, func(w *waitingAttempt) bool { return w.assignment.Attempt == id })
	if at >= 0 {
		t.occupySlot(t.waiting[at])
		go t.runInTurn(t.waiting[at])
		t.waiting = slices.Delete(t.waiting, at, at+1)
	}
}

// fillSlots gives free slots to waiting attempts, oldest first. The caller holds t.mu, and must run those that it returns.
func (t *tasks) fillSlots() (due []*waitingAttempt) {
	left := t.waiting[:0]
	for _, w := range t.waiting {
		if w.assignment.SlotsTaken(t.running) < w.assignment.Slots {
			t.occupySlot(w)
			due = append(due, w)
		} else {
			left = append(left, w)
		}
	}
	clear(t.waiting[len(left):])
	t.waiting = left
	return due
}

// occupySlot counts an attempt as running. The caller holds t.mu, and takes the attempt off the waiting list.
func (t *tasks) occupySlot(w *waitingAttempt) {
	t.running[w.assignment.Attempt.Job]++
	if w.expiry != nil {
		w.expiry.Stop()
	}
	w.hasFiles = t.limit.tryAcquire(w.attempt.FileCount())
	if !w.hasFiles {
		w.attempt.Stop(model.StopUnused)
	}
}

// prefetchReserve is how many waiting attempts keep their slots busy until the server
// has answered a report with more of them.
const prefetchReserve = 12

// runInTurn runs an attempt, and then each that takes over its slot. A new goroutine for each would have to grow its stack again.
func (t *tasks) runInTurn(w *waitingAttempt) {
	for w != nil {
		w = t.run(w)
	}
}

// run runs an attempt to its end and reports the outcome. It returns the next attempt to run, if any.
func (t *tasks) run(w *waitingAttempt) (next *waitingAttempt) {
	defer t.all.Done()
	outcome := w.attempt.Run()
	if w.hasFiles {
		t.limit.release(w.attempt.FileCount())
	}
	due, canWait := t.finish(w.assignment.Attempt)
	for _, other := range due {
		if next == nil {
			next = other
		} else {
			go t.runInTurn(other)
		}
	}
	if canWait && outcome.Succeeded() {
		w.reports.AppendBatched(agentproto.Report{Ended: &outcome})
	} else {
		w.reports.Append(agentproto.Report{Ended: &outcome})
	}
	if left := t.count.Add(-1); left == 0 {
		t.onIdle()
	}
	return next
}

// finish passes an ended attempt's slot on to the attempts that it returns. It reports whether the end can wait to share a commit with later
// ones. That is so while the slot has enough work here, or has some and the server is about to send more.
func (t *tasks) finish(id model.AttemptID) (due []*waitingAttempt, canWait bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.attempts, id)
	t.running[id.Job]--
	if t.running[id.Job] == 0 {
		delete(t.running, id.Job)
	}
	due = t.fillSlots()
	var stillWaiting int
	for _, w := range t.waiting {
		if w.waitsFor(id.Job) {
			stillWaiting++
		}
	}
	if stillWaiting > prefetchReserve || stillWaiting > 0 && t.hasAsked {
		return due, true
	}
	t.hasAsked = true
	return due, false
}

// each calls f for all attempts at the same time, and waits for the calls to return.
func (t *tasks) each(f func(*runner.Attempt)) {
	t.mu.Lock()
	attempts := slices.Collect(maps.Values(t.attempts))
	t.mu.Unlock()
	var calls sync.WaitGroup
	for _, attempt := range attempts {
		calls.Go(func() { f(attempt) })
	}
	calls.Wait()
}

// busy counts the running attempts of each job.
func (t *tasks) busy() contract.Busy {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.running)
}

func (t *tasks) isLeaving() bool { return isClosed(t.leaving) }

func (t *tasks) isIdle() bool { return t.count.Load() == 0 }

func (t *tasks) wait() { t.all.Wait() }
