package engine

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/store"
)

// A turn takes no further request once it has reached either limit. Load makes turns
// larger, and these keep one commit from delaying every lease and answer behind it.
const (
	maxTurnRequests = 1024
	maxTurnBytes    = 1 << 20
)

// Reviews keep the blockers on record current, in at most a twentieth of the engine's time.
const (
	minReviewGap = 100 * time.Millisecond
	reviewShare  = 20
	// reviewCredit is how much unused time reviews can save up. So in a quiet cluster each change
	// is reviewed in its own turn, even if several come close together.
	reviewCredit = 3 * time.Second
	// writeCost is roughly how long committing one reviewed job takes.
	writeCost = 40 * time.Microsecond
)

// recordGap is the least time between two commits that only record blockers. Each job of a burst
// would otherwise cost a second commit, which the next submission would have to wait for.
const recordGap = 50 * time.Millisecond

// term is the loop, from taking the leader's lock to losing it. Other goroutines use only its channels.
type term struct {
	engine *Engine
	ctx    context.Context
	leader *store.Leader

	inbox        chan request
	over         chan struct{}
	poolsChanged chan struct{}

	machine    *state.Machine
	sessions   map[state.SessionID]*Session
	lastJob    int64 // No job up to this number is still to be admitted.
	nextReview time.Time
	nextRecord time.Time
	broken     error // A read or a write has failed, so the term is over.

	// These belong to the current turn.
	now     time.Time
	writes  store.Changes // These are committed with the state machine's changes.
	waiting []request
}

func newTerm(ctx context.Context, e *Engine, leader *store.Leader) *term {
	return &term{
		engine:       e,
		ctx:          ctx,
		leader:       leader,
		inbox:        make(chan request, maxTurnRequests),
		over:         make(chan struct{}),
		poolsChanged: make(chan struct{}, 1),
		sessions:     map[state.SessionID]*Session{},
		now:          clock(),
	}
}

// clock has Postgres's precision, so that a time reads back as it was written.
func clock() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func (t *term) run() error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for t.broken == nil {
		var first request
		select {
		case first = <-t.inbox:
		case <-timer.C:
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		}
		t.now = clock()
		t.take(first)
		t.drainInbox()
		t.keepTime()
		t.schedule()
		t.review()
		t.paceRecords()
		t.commit()
		timer.Reset(time.Until(t.nextTurn()))
	}
	return t.broken
}

func (t *term) drainInbox() {
	for range len(t.inbox) {
		if t.machine.TurnBytes() >= maxTurnBytes {
			return
		}
		t.take(<-t.inbox)
	}
}

func (t *term) take(r request) {
	if t.broken != nil {
		return
	}
	var refusal error
	if r.change != nil {
		refusal = r.change(t)
	}
	switch {
	case r.done == nil || t.broken != nil: // In a broken term, the caller hears that it is over.
	case refusal != nil:
		r.done <- refusal
	default:
		t.waiting = append(t.waiting, r)
	}
}

// apply gives the state machine an input, unless a read for it has failed.
func (t *term) apply(input state.Input) error {
	if t.broken != nil {
		return t.broken
	}
	return t.machine.Apply(t.now, input)
}

// check ends the term on an error of the database, and reports whether the term goes on.
func (t *term) check(err error) bool {
	if t.broken == nil {
		t.broken = err
	}
	return t.broken == nil
}

func (t *term) keepTime() {
	if t.machine.TickDue(t.now) {
		t.admitStored() // This also finds out if the lock has gone with the connection.
		t.readAdmins()
	}
	t.machine.KeepTime(t.now)
}

func (t *term) schedule() {
	if !t.machine.NeedsPass() {
		return
	}
	began := time.Now()
	t.machine.Schedule(t.now)
	t.engine.Timings.Pass(time.Since(began).Seconds())
}

func (t *term) review() {
	t.machine.NoteChanges(t.now)
	isUrgent := t.machine.ReviewUrgent()
	if !t.machine.ReviewDue() || t.now.Before(t.nextReview) && !isUrgent {
		return
	}
	began := time.Now()
	reviewed := t.machine.Review(t.now)
	if isUrgent {
		return
	}
	if earliest := t.now.Add(-reviewCredit); t.nextReview.Before(earliest) {
		t.nextReview = earliest
	}
	cost := time.Since(began) + time.Duration(reviewed)*writeCost
	t.nextReview = t.nextReview.Add(max(minReviewGap, reviewShare*cost))
}

// paceRecords puts nothing off while a caller waits, since its answer may show the records.
func (t *term) paceRecords() {
	switch {
	case !t.machine.HasRecords():
	case t.now.Before(t.nextRecord) && len(t.waiting) == 0:
		t.machine.PutOffRecords()
	default:
		t.nextRecord = t.now.Add(recordGap)
	}
}

func (t *term) nextTurn() time.Time {
	next := t.machine.NextWake()
	if t.machine.HasRecords() && t.nextRecord.Before(next) {
		next = t.nextRecord
	}
	switch {
	case !t.machine.ReviewDue():
	case t.machine.ReviewUrgent():
		return t.now
	case t.nextReview.Before(next):
		return t.nextReview
	}
	return next
}
