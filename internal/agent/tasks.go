package agent

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/agent/spool"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// tasks are the attempts under way.
type tasks struct {
	node    *runner.Node
	spool   *spool.Spool
	leaving chan struct{} // closed once nothing more may start
	all     sync.WaitGroup
	places  *places

	mu      sync.Mutex
	running map[model.AttemptID]*runner.Attempt // those that wait too
	lanes   map[int64]*lanes                    // by job
}

// lanes are a job's places on this node.
type lanes struct {
	busy    int
	waiting []*waiter
}

// waiter is an attempt that was assigned ahead.
type waiter struct {
	id       model.AttemptID
	lanes    int
	hasPlace bool // it counts against the node's places
	run      func()
	expiry   *time.Timer
}

func newTasks(node *runner.Node, spool *spool.Spool, places *places) *tasks {
	return &tasks{node: node, spool: spool, places: places, leaving: make(chan struct{}), running: map[model.AttemptID]*runner.Attempt{}, lanes: map[int64]*lanes{}}
}

// apply carries out a frame's orders.
func (t *tasks) apply(frame *agentproto.FromServer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, assignment := range frame.Assign {
		t.admit(assignment)
	}
	for _, stop := range frame.Stop {
		if attempt := t.running[stop.Attempt]; attempt != nil {
			attempt.Stop(stop.Reason)
			t.startNow(stop.Attempt)
		}
	}
	for _, release := range frame.Release {
		if attempt := t.running[release.Attempt]; attempt != nil {
			attempt.Release(release.Through)
		}
	}
	for _, pin := range frame.Pin {
		if attempt := t.running[pin.Attempt]; attempt != nil {
			attempt.Pin(pin.Images)
		}
	}
	for _, assignment := range frame.Assign { // last, so that what the same frame stops never starts
		if assignment.Lanes == 0 {
			t.startNow(assignment.Attempt)
		}
	}
	for _, assignment := range frame.Assign {
		t.fill(assignment.Attempt.Job)
	}
}

// admit has an attempt wait, unless it is held already.
func (t *tasks) admit(assignment agentproto.Assignment) {
	id, queue := assignment.Attempt, t.spool.Begin(assignment.Attempt)
	if queue == nil {
		return
	}
	attempt := t.node.New(assignment, queue)
	if t.isLeaving() {
		attempt.Stop(model.StopShutdown)
	}
	if t.running[id] = attempt; t.lanes[id.Job] == nil {
		t.lanes[id.Job] = &lanes{}
	}
	l, w := t.lanes[id.Job], &waiter{id: id, lanes: assignment.Lanes}
	l.waiting = append(l.waiting, w)
	t.all.Add(1)
	w.run = func() {
		defer t.all.Done()
		outcome := attempt.Run()
		if w.hasPlace {
			t.places.release()
		}
		// With enough work at hand, results can wait to share a commit.
		if wellStocked := t.finish(id); wellStocked && outcome.Succeeded() {
			queue.AppendAtLeisure(agentproto.Report{Ended: &outcome})
		} else {
			queue.Append(agentproto.Report{Ended: &outcome})
		}
	}
	if w.lanes > 0 {
		w.expiry = time.AfterFunc(agentproto.MaxAhead, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			if slices.Contains(l.waiting, w) {
				attempt.Stop(model.StopUnused)
				t.startNow(id)
			}
		})
	}
}

// startNow does nothing for an attempt that has started. One that has been stopped only reports that.
func (t *tasks) startNow(id model.AttemptID) {
	l := t.lanes[id.Job]
	if l == nil {
		return
	}
	if at := slices.IndexFunc(l.waiting, func(w *waiter) bool { return w.id == id }); at >= 0 {
		w := l.waiting[at]
		if l.waiting, l.busy = slices.Delete(l.waiting, at, at+1), l.busy+1; w.expiry != nil {
			w.expiry.Stop()
		}
		w.hasPlace = t.places.take()
		if !w.hasPlace {
			t.running[id].Stop(model.StopUnused)
		}
		go w.run()
	}
}

// fill starts those of a job's attempts for which there is a lane.
func (t *tasks) fill(job int64) {
	for l := t.lanes[job]; l != nil && len(l.waiting) > 0 && l.busy < l.waiting[0].lanes; {
		t.startNow(l.waiting[0].id)
	}
}

func (t *tasks) finish(id model.AttemptID) (wellStocked bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.running, id)
	l := t.lanes[id.Job]
	l.busy--
	if t.fill(id.Job); l.busy+len(l.waiting) == 0 {
		delete(t.lanes, id.Job)
	}
	const reserve = 6 // lasts until the answer to a report has come
	return len(l.waiting) > reserve
}

func (t *tasks) each(f func(*runner.Attempt)) {
	t.mu.Lock()
	attempts := slices.Collect(maps.Values(t.running))
	t.mu.Unlock()
	var calls sync.WaitGroup
	for _, attempt := range attempts {
		calls.Go(func() { f(attempt) })
	}
	calls.Wait()
}

// leave stops all attempts, and those that are assigned later.
func (t *tasks) leave() {
	close(t.leaving)
	t.each(func(attempt *runner.Attempt) { attempt.Stop(model.StopShutdown) })
}

func (t *tasks) isLeaving() bool {
	select {
	case <-t.leaving:
		return true
	default:
		return false
	}
}

func (t *tasks) wait() { t.all.Wait() }
