package sched

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Estimate is when a job starts if every task before it uses up its time limit.
// At most one of the first three fields is set; none, if the wait is not for tasks to end.
type Estimate struct {
	Start     time.Time
	Unlimited *Rival // it depends on this job, which has no time limit
	TooFar    bool   // too many jobs are ahead
	// AfterGrace goes with Start. The last task that the job waits for has been told to end already.
	AfterGrace bool
}

// outlook is when a job starts, and which waiting jobs delay it.
type outlook struct {
	Estimate
	ahead     []*Job
	truncated bool // more jobs are ahead
}

func (o *outlook) blame(j *Job) {
	if !slices.ContainsFunc(o.ahead, j.isVariantOf) {
		o.ahead = append(o.ahead, j)
	}
}

// lookAhead adds the jobs ahead to the blockers of a full exam, and estimates the start. A replay
// gives the exact answer. Where that costs too much, or depends on ends that nobody knows, a projection stands in.
func (t *trial) lookAhead(e *exam) Estimate {
	j := &t.job
	isOpen := !j.Held && j.Forbidden == nil
	isStuck := !waitingHelps(e.blockers)
	if isStuck || len(j.Awaits) > 0 || e.job.wants() == 0 || !isOpen && len(e.blockers) == 0 {
		return Estimate{}
	}
	o, isSettled := t.replay()
	if o.Start.IsZero() {
		projected := e.project(j)
		for _, other := range o.ahead {
			projected.blame(other)
		}
		if isSettled {
			projected.Estimate = o.Estimate
		}
		o = projected
	}
	if len(e.blockers) > 0 || len(o.ahead) > 0 {
		e.blockers = slices.DeleteFunc(e.blockers, func(b Blocker) bool { return b.Code == model.Priority })
		e.addPriority(o.ahead, o.truncated)
	}
	if !isOpen {
		return Estimate{}
	}
	return o.Estimate
}

// maxPlacements bounds how many starts a projection plays forward.
const maxPlacements = 300

// project starts the rivals one after the other, each as soon as it fits, and then the exam's
// job. Unlike a replay, it knows nothing of backfill, preemption or changing shares.
func (e *exam) project(gated *Job) outlook {
	r := e.cluster.request(e.job, e.now)
	found := e.findRivals(r, maxRivals)
	contenders := outlook{ahead: found.contenders(), truncated: found.truncated}
	if gated.inPool() || slices.ContainsFunc(contenders.ahead, (*Job).inPool) {
		return contenders
	}
	if found.truncated {
		contenders.TooFar = true
		return contenders
	}
	alone := e.forecast()
	if alone.await(r.clone()) == nil {
		return outlook{}
	}
	future := e.forecast()
	o, isFinished := e.startRivals(future, r, found)
	switch {
	case !isFinished:
		contenders.Estimate = future.estimate(gated)
		if contenders.Unlimited == nil {
			contenders.Estimate = Estimate{TooFar: true}
		}
		return contenders
	case len(o.ahead) == 0 || !future.isLaterThan(alone) || gated.Early && future.at <= nanos(gated.Demand.BeginTime):
		return outlook{Estimate: alone.estimate(gated)}
	}
	o.Estimate = future.estimate(gated)
	return o
}

// startRivals moves a forecast on until a request fits after its rivals, and lists those that
// got in its way. A rival that waits for a limit of its own lets the others pass.
func (e *exam) startRivals(future *forecast, r *request, found rivals) (o outlook, isFinished bool) {
	var waiting []*request
	for _, other := range found.all {
		if !other.job.inPool() {
			waiting = append(waiting, e.cluster.request(other.job, e.now))
		}
	}
	waiting = append(waiting, r)
	for range maxPlacements {
		at := slices.IndexFunc(waiting, func(other *request) bool { return !future.room.hasOwnLimit(other, r) })
		nodes := future.await(waiting[at])
		if future.at != never { // After that, it is a guess whether their limits come free in time.
			if passed := slices.IndexFunc(waiting[:at], future.room.fits); passed >= 0 {
				at = passed
				nodes = future.await(waiting[at])
			}
		}
		next := waiting[at]
		if next == r || nodes == nil {
			return o, nodes != nil
		}
		ends := e.cluster.deadline(next.job, time.Unix(0, future.at))
		for _, node := range nodes {
			next.count(node, 1)
			t := newTask(next.job, r.layout.nodes[node], ends)
			t.order = never
			future.start(t)
			if r.has(node) && r.flawsOf(node)&^closed == 0 || e.room.contendsForLimit(r, next) {
				o.blame(next.job)
			}
		}
		next.advance(next.atOnce)
		if next.wants == 0 {
			waiting = slices.Delete(waiting, at, at+1)
		}
	}
	return o, false
}

// isLaterThan takes tasks that have no time limit to end one at a time.
func (f *forecast) isLaterThan(other *forecast) bool {
	return f.at > other.at || f.at == never && f.last != other.last
}

// estimate is that of a job which fits at the time that the forecast has reached.
func (f *forecast) estimate(j *Job) Estimate {
	switch {
	case f.at == never && f.unlimited == nil:
		return Estimate{}
	case f.at == never:
		return Estimate{Unlimited: &Rival{Job: f.unlimited.Name, Number: f.unlimited.Number}}
	case j.Early && nanos(j.Demand.BeginTime) > f.at:
		return Estimate{Start: j.Demand.BeginTime.UTC()}
	}
	return Estimate{Start: time.Unix(0, f.at).UTC(), AfterGrace: f.last != nil && f.last.stopping}
}
