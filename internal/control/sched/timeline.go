package sched

import (
	"slices"
	"time"
)

// Change says which blockers a job has had since a time.
type Change struct {
	Time     time.Time
	Blockers []Blocker
	// Partial says that the job has not been examined yet, so only its gates are known.
	Partial bool
}

// timeline gathers the changes of one job's blockers until Changes takes them.
type timeline struct {
	job      *Job
	class    *class    // the class that is examined for it, if it has one
	joinedAt time.Time // when it first changed class after its last exam, if it has
	seen     *finding  // the last of the class's findings that it has taken, if it shares them

	gates, found []Blocker
	isExamined   bool
	current      []Blocker // gates and found together
	changes      []Change
}

// finding is what has blocked a class's jobs since a time. A class's findings form a list, so a
// job can catch up on them whenever its record is written, and loses none by being late.
type finding struct {
	time  time.Time
	spans []span // oldest jobs first
	next  *finding
}

// span has the blockers of a class's jobs from one number up to that of the next span.
type span struct {
	from     int64
	blockers []Blocker
}

func (f *finding) blockersOf(j *Job) (blockers []Blocker) {
	for _, s := range f.spans {
		if s.from <= j.Number {
			blockers = s.blockers
		}
	}
	return blockers
}

func (cl *class) addFinding(spans []span) {
	isSameSpan := func(a, b span) bool { return a.from == b.from && areSameKinds(a.blockers, b.blockers) }
	switch {
	case cl.latest == nil:
		cl.latest = &finding{spans: spans}
	case slices.EqualFunc(cl.latest.spans, spans, isSameSpan):
		cl.latest.spans = spans // Their numbers are newer.
	default:
		cl.latest.next = &finding{time: cl.staleSince, spans: spans}
		cl.latest = cl.latest.next
		cl.untold = true
	}
}

func areSameKinds(a, b []Blocker) bool {
	return slices.EqualFunc(a, b, func(a, b Blocker) bool { return a.Code == b.Code && a.Resource == b.Resource })
}

// Changes takes the changes of a job's blockers that are known and have not been taken yet.
// What an exam has found is dated back, so it may follow a later change of the job's gates.
func (c *Cluster) Changes(j *Job) []Change {
	t, isFollowed := c.review.timelines.Get(j.Number)
	if !isFollowed {
		return nil
	}
	t.catchUp()
	changes := t.changes
	t.changes = nil
	return changes
}

// Unfollow drops the timeline of a job that has no pending task.
func (c *Cluster) Unfollow(j *Job) {
	if t, isFollowed := c.review.timelines.Delete(j.Number); isFollowed {
		c.review.leaveClass(t)
		c.review.news.Delete(j.Number)
	}
}

// follow brings a job's timeline up to date with what takes no exam: its gates and its class.
// A job that changes class keeps what was found for it until the new one is examined.
func (c *Cluster) follow(j *Job, now time.Time) {
	if j.Pending == 0 {
		c.Unfollow(j)
		return
	}
	r := &c.review
	t, isFollowed := r.timelines.Get(j.Number)
	if !isFollowed {
		t = &timeline{job: j}
		r.timelines.Set(j.Number, t)
	}
	t.catchUp()
	if cl := r.classFor(j); cl != t.class {
		r.leaveClass(t)
		t.joinClass(cl, now)
	}
	t.gates = j.gates()
	if t.class == nil {
		t.setFound(nil, now)
	} else {
		t.note(now)
	}
}

// classFor returns the class that is examined for a job, or nil if it waits only for its pool or its gates.
func (r *review) classFor(j *Job) *class {
	if j.class != nil {
		return j.class
	}
	wantsNone := j.withOpenGates().wants() <= 0
	if wantsNone && j.inPool() {
		return nil
	}
	if r.gated == nil {
		r.gated = map[gatedKey]*class{}
	}
	key := gatedKey{classKey: j.classKey(), opensLater: j.opensLater(), awaitsOwnTasks: wantsNone, regrouping: j.regrouping()}
	if r.gated[key] == nil {
		r.gated[key] = &class{classKey: key.classKey, jobs: newSet(isOlder), classReview: classReview{gatedKey: new(key)}}
	}
	return r.gated[key]
}

// opensLater reports whether a job on own nodes waits for a time or for other jobs.
func (j *Job) opensLater() bool { return !j.inPool() && (j.Early || len(j.Awaits) > 0) }

func (j *Job) withOpenGates() *Job {
	open := *j
	open.realNumber = j.Number
	open.Held = false
	open.Early = false
	open.Awaits = nil
	open.Forbidden = nil
	open.detachStandIns()
	return &open
}

func (t *timeline) joinClass(cl *class, now time.Time) {
	if cl == nil {
		t.joinedAt = time.Time{}
		return
	}
	t.class = cl
	if t.joinedAt.IsZero() {
		t.joinedAt = now
	}
	cl.newcomers = append(cl.newcomers, t.job)
	if cl.gatedKey != nil {
		cl.add(t.job)
	}
}

func (r *review) leaveClass(t *timeline) {
	if cl := t.class; cl != nil && cl.gatedKey != nil {
		cl.remove(t.job)
		if cl.jobs.Len() == 0 {
			delete(r.gated, *cl.gatedKey)
		}
	}
	t.class = nil
	t.seen = nil
}

// catchUp takes the findings that the job's class has had since it last did.
func (t *timeline) catchUp() {
	for t.seen != nil && t.seen.next != nil {
		t.seen = t.seen.next
		t.setFound(t.seen.blockersOf(t.job), t.seen.time)
	}
}

// detach makes the job take no further findings of its class.
func (t *timeline) detach() {
	t.catchUp()
	t.seen = nil
}

// setFound takes the result of an exam. The first in a class holds since the job joined it.
func (t *timeline) setFound(found []Blocker, since time.Time) {
	if !t.joinedAt.IsZero() {
		since = t.joinedAt
		t.joinedAt = time.Time{}
	}
	t.found = found
	if t.isExamined {
		t.note(since)
		return
	}
	t.isExamined = true
	t.add(since)
}

// note adds a change, unless only the blockers' numbers have moved.
func (t *timeline) note(since time.Time) {
	gates := len(t.gates)
	isSame := gates <= len(t.current) && areSameKinds(t.gates, t.current[:gates]) && areSameKinds(t.found, t.current[gates:])
	if !isSame || !t.isExamined {
		t.add(since)
	}
}

func (t *timeline) add(since time.Time) {
	switch {
	case len(t.gates) == 0:
		t.current = t.found
	case len(t.found) == 0:
		t.current = t.gates
	default:
		t.current = slices.Concat(t.gates, t.found)
	}
	// Blockers that held for no time are left out.
	if last := len(t.changes) - 1; last >= 0 && t.changes[last].Time.Equal(since) {
		t.changes = t.changes[:last]
	}
	t.changes = append(t.changes, Change{Time: since, Blockers: t.current, Partial: !t.isExamined})
}
