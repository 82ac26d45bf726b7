package engine

import (
	"context"
	"time"

	"github.com/tidwall/btree"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// term is the engine's state from taking the leader's lock to losing it. Only
// the loop touches it, but for its channels.
type term struct {
	engine *Engine
	ctx    context.Context
	leader *store.Leader

	inbox        chan request
	over         chan struct{}
	poolsChanged chan struct{}

	now     time.Time
	config  *model.ClusterConfig
	admins  store.Admins
	cluster *sched.Cluster
	jobs    map[int64]*job // the live ones, and those that finished in this turn
	ofPools map[int64]*job
	nodes   map[string]*node
	lastJob int64 // no job up to this number is still to be admitted

	dependants map[int64][]*job // by the job that they wait for
	alarms     *btree.BTreeG[alarm]

	stirred    bool // a pass may start something
	nextTick   time.Time
	nextReview time.Time
	useSaved   time.Time
	broken     error // a read or write has failed, so the term is over

	turn
}

// request is one entry of the inbox.
type request struct {
	change func(*term) error
	answer func(*term)
	done   chan error // nil if nobody waits
}

// maxInbox is also the most requests in one turn.
const maxInbox = 1024

func newTerm(ctx context.Context, e *Engine, leader *store.Leader) *term {
	return &term{
		engine: e, ctx: ctx, leader: leader, now: clock(),
		inbox: make(chan request, maxInbox), over: make(chan struct{}), poolsChanged: make(chan struct{}, 1),
		jobs: map[int64]*job{}, ofPools: map[int64]*job{}, nodes: map[string]*node{}, dependants: map[int64][]*job{},
		alarms: btree.NewBTreeGOptions(alarm.before, btree.Options{NoLocks: true}),
	}
}

// clock has Postgres's precision, so that a time reads back as it was written.
func clock() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// post puts a request in the inbox.
func (t *term) post(ctx context.Context, r request) error {
	select {
	case t.inbox <- r:
		return nil
	case <-t.over:
		return errAway
	case <-ctx.Done():
		return ctx.Err()
	}
}

// call posts a request and waits for its turn to be committed.
func (t *term) call(ctx context.Context, r request) error {
	r.done = make(chan error, 1)
	if err := t.post(ctx, r); err != nil {
		return err
	}
	select {
	case err := <-r.done:
		return err
	case <-t.over:
		return errAway
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *term) run() error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for t.broken == nil {
		select {
		case r := <-t.inbox:
			t.begin()
			t.take(r)
		case <-timer.C:
			t.begin()
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		}
		for range min(len(t.inbox), maxInbox) {
			t.take(<-t.inbox)
		}
		t.keepTime()
		t.schedule()
		t.review()
		t.commit()
		timer.Reset(time.Until(t.nextTurn()))
	}
	return t.broken
}

// begin reads the clock. After a stall of its own, the engine cannot tell which
// nodes were silent, so it blames none.
func (t *term) begin() {
	t.now = clock()
	if stalled := t.now.Sub(t.nextTick) > 2*t.engine.heartbeat(); stalled {
		t.renewLeases()
	}
}

func (t *term) take(r request) {
	if t.broken != nil {
		return
	}
	if r.change != nil {
		if err := r.change(t); err != nil && t.broken == nil {
			if r.done != nil {
				r.done <- err
			}
			return
		}
	}
	if r.done != nil {
		t.waiting = append(t.waiting, r)
	}
}

// check ends the term on an error of the database, and reports whether there was none.
func (t *term) check(err error) bool {
	if t.broken == nil {
		t.broken = err
	}
	return t.broken == nil
}

func (t *term) nextTurn() time.Time {
	next := t.nextTick
	sooner := func(at time.Time) {
		if at.Before(next) {
			next = at
		}
	}
	if t.stirred {
		sooner(t.now)
	}
	if t.cluster.ReviewDue() {
		sooner(t.nextReview)
	}
	if a, exists := t.alarms.Min(); exists {
		sooner(a.at)
	}
	return next
}

// close tells callers and agents that the term is over.
func (t *term) close() {
	close(t.over)
	t.engine.notifyAll()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
