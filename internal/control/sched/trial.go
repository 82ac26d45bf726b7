package sched

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// trial is a copy of the cluster and of one job, on which fixes are tried. It
// shares all that it has not changed.
type trial struct {
	cluster Cluster
	job     Job
	now     time.Time
}

func (c *Cluster) trial(j *Job, now time.Time) *trial {
	c.layout() // Make it now, so that the copies share it.
	t := &trial{cluster: *c, job: *j, now: now}
	t.cluster.accounts = maps.Clone(c.accounts)
	t.job.realNumber = j.Number
	if j.account == nil { // The job has not been added.
		t.job.Number = newest
		t.cluster.prepare(&t.job)
	}
	return t
}

// newest is the number of a job that is yet to be submitted.
const newest = math.MaxInt64 - 1

// examine finds what would refuse the job if its gates were open.
func (t *trial) examine() *exam {
	open := t.job.withOpenGates()
	open.realNumber = t.job.realNumber // A job that was submitted again has a new number.
	open.syncStandIns()
	e := t.cluster.run(t.now, open).examine(open, true)
	if open.wants() == 0 && !open.inPool() {
		e.lookPastOwnTasks()
	}
	if open.wants() == 0 && open.Ceiling != nil {
		e.lookPastStall()
	}
	if len(e.blockers) > 0 && !open.inPool() && (t.job.Early || len(t.job.Awaits) > 0) {
		e.lookPastGates(&t.job)
	}
	return e
}

// blockers are all that the job has, but for the jobs ahead that no room is held for.
func (t *trial) blockers() []Blocker { return append(t.job.gates(), t.examine().blockers...) }

// lookPastOwnTasks finds what would still refuse a job that waits for its own tasks to end, once they have.
func (e *exam) lookPastOwnTasks() {
	afresh := *e.job
	afresh.forgetTasks()
	r := e.cluster.request(&afresh, e.now)
	if !e.job.regrouping() {
		r.advance(0)
	}
	later := &exam{pass: e.pass, job: &afresh, full: true}
	later.checkRoom(r)
	e.blockers = slices.DeleteFunc(later.blockers, func(b Blocker) bool { return b.WaitingHelps })
}

// lookPastGates drops the blockers that will be gone once a job's beginTime has come and the jobs
// that it depends on have ended.
func (e *exam) lookPastGates(gated *Job) {
	isGone := func(j *Job, deadline int64) bool {
		isAwaited := slices.ContainsFunc(gated.Awaits, func(a Await) bool { return a.Number == j.Number })
		return isAwaited || gated.Early && deadline <= nanos(gated.Demand.BeginTime)
	}
	future := *e.pass
	future.room = e.room.clone()
	e.cluster.tasks.Scan(func(t *Task) bool {
		if !t.Job.inPool() && isGone(t.Job, t.deadline) {
			future.room.give(t, 1)
		}
		return true
	})
	later := &exam{pass: &future, job: e.job}
	later.checkRoom(e.cluster.request(e.job, e.now))
	// Nobody knows when a dependency will be met, and so neither for whom room will be held then.
	if h := e.heldBack[e.job]; h != nil && (len(gated.Awaits) > 0 || isGone(h.job, h.start)) {
		delete(e.heldBack, e.job)
	}
	e.blockers = slices.DeleteFunc(e.blockers, func(b Blocker) bool {
		if b.Code == model.Priority {
			return e.heldBack[e.job] == nil
		}
		return b.WaitingHelps && !slices.ContainsFunc(later.blockers, func(other Blocker) bool { return other.Code == b.Code })
	})
}
