package sched

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// These bound how many jobs ahead an explanation looks at, and how many of their starts it plays forward.
const (
	maxRivals     = 1000
	maxPlacements = 300
)

// checkPriority finds the jobs that will get room before this one.
func (e *exam) checkPriority(r *request) {
	if !waitingHelps(e.blockers) {
		return
	}
	e.findJobsAhead(r)
	var behind Behind
	if h := e.heldBack[e.job]; h != nil {
		behind.HeldFor = true
		if h.start != never {
			behind.Until = time.Unix(0, h.start)
		}
		e.ahead = slices.Insert(slices.DeleteFunc(e.ahead, func(j *Job) bool { return j == h.job }), 0, h.job)
	}
	if len(e.ahead) == 0 && len(e.blockers) > 0 {
		return
	}
	for _, j := range e.ahead[:min(len(e.ahead), mostNamed)] {
		behind.First = append(behind.First, Rival{Job: j.Name, Number: j.Number, Priority: j.Demand.Priority})
	}
	behind.Jobs = len(e.ahead)
	behind.AtLeast = e.truncated
	e.blockers = append(e.blockers, Blocker{Code: model.Priority, WaitingHelps: true, Detail: behind})
}

// findJobsAhead lists the jobs that come before this one and compete with it.
func (e *exam) findJobsAhead(r *request) {
	most := 1
	if e.full {
		most = maxRivals
	}
	o := e.cluster.newOrder(e.now, e.job)
	competes := map[*class]bool{}
	for leaf := o.next(); leaf != nil && leaf.job != e.job; leaf = o.next() {
		if _, known := competes[leaf.class]; !known {
			competes[leaf.class] = e.competes(r, e.cluster.request(leaf.job, e.now))
		}
		switch {
		case !competes[leaf.class]:
			o.refused(leaf)
		case len(e.ahead) == most:
			e.truncated = true
			return
		default:
			e.ahead = append(e.ahead, leaf.job)
			o.served(leaf, leaf.job.AtOnce(), false)
		}
	}
}

// competes reports whether another job may take what a request waits for.
func (e *exam) competes(r, other *request) bool {
	sharesLimit := slices.ContainsFunc(r.charges, func(mine charge) bool {
		return !mine.skipped && mine.tasksIn(e.room.spare[mine.limit]) < r.atOnce &&
			slices.ContainsFunc(other.charges, func(ch charge) bool { return ch.limit == mine.limit })
	})
	sharesNode := r.fit != nil && other.fit != nil && slices.ContainsFunc(r.nodes, func(node int) bool {
		return other.has(node) && r.flawsOf(node)|other.flawsOf(node) == 0
	})
	return (sharesLimit || sharesNode) && !e.cluster.queueRefuses(other.job) && e.couldEverFit(other)
}

// Estimate is when a job starts if every task before it uses up its time limit.
// At most one of the first three fields is set; none, if the wait is not for tasks to end.
type Estimate struct {
	Start     time.Time
	Unlimited *model.JobName // it depends on this job, which has no time limit
	TooFar    bool           // too many jobs are ahead
	// AfterGrace goes with Start. The last task that the job waits for has been told to end already.
	AfterGrace bool
}

// estimate plays the jobs ahead forward. The exam's job has its gates open, so it takes the real job too.
func (e *exam) estimate(gated *Job) Estimate {
	switch {
	case !waitingHelps(e.blockers) || len(gated.Awaits) > 0 || gated.inPool() || e.job.wants() == 0:
		return Estimate{}
	case e.truncated:
		return Estimate{TooFar: true}
	}
	future := e.forecast()
	placements := 0
	for _, j := range append(slices.Clone(e.ahead), e.job) {
		if j.inPool() {
			return Estimate{}
		}
		for r := e.cluster.request(j, e.now); r.wants > 0; r.advance(r.atOnce) {
			placements++
			if placements > maxPlacements {
				return Estimate{TooFar: true}
			}
			nodes := future.await(r)
			switch {
			case nodes == nil || future.at == never && future.last == nil:
				return Estimate{}
			case future.at == never:
				return Estimate{Unlimited: &future.last.Job.Name}
			case j == e.job:
				start := time.Unix(0, future.at)
				if gated.Early && gated.Demand.BeginTime.After(start) {
					start = gated.Demand.BeginTime
				}
				return Estimate{Start: start.UTC(), AfterGrace: future.last != nil && future.last.stopping}
			}
			for _, node := range nodes {
				r.count(node, 1)
				ends := e.cluster.deadline(j, time.Unix(0, future.at))
				future.start(&Task{Job: j, Node: r.layout.nodes[node], deadline: ends, order: never})
			}
		}
	}
	return Estimate{}
}
