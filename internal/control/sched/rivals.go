package sched

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// What an explanation looks at of a long line: the jobs ahead, and their starts.
const (
	maxRivals     = 1000
	maxPlacements = 300
)

// checkTurn finds the jobs that will get room before this one.
func (e *exam) checkTurn(r *request) {
	if !waitingHelps(e.blockers) {
		return
	}
	e.lineUp(r)
	var behind Behind
	if h := e.heldBack[e.job]; h != nil {
		if behind.HeldFor = true; h.start != never {
			behind.Until = time.Unix(0, h.start)
		}
		e.ahead = slices.Insert(slices.DeleteFunc(e.ahead, func(j *Job) bool { return j == h.job }), 0, h.job)
	}
	if len(e.ahead) == 0 && len(e.blockers) > 0 {
		return
	}
	for _, j := range e.ahead[:min(len(e.ahead), mostNamed)] {
		behind.First = append(behind.First, Rival{j.Name, j.Demand.Priority})
	}
	behind.Jobs, behind.AtLeast = len(e.ahead), e.cutShort
	e.blockers = append(e.blockers, Blocker{Code: model.Priority, WaitingHelps: true, Detail: behind})
}

func (e *exam) lineUp(r *request) {
	most := 1
	if e.full {
		most = maxRivals
	}
	o, competes := e.cluster.newOrder(e.now, e.job), map[*class]bool{}
	for leaf := o.next(); leaf != nil && leaf.job != e.job; leaf = o.next() {
		if _, known := competes[leaf.class]; !known {
			competes[leaf.class] = e.competes(r, e.cluster.request(leaf.job, e.now))
		}
		switch {
		case !competes[leaf.class]:
			o.refused(leaf)
		case len(e.ahead) == most:
			e.cutShort = true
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
// At most one field is set; none, if the wait is not for tasks to end.
type Estimate struct {
	Start     time.Time
	Unlimited *model.JobName // it depends on this job, which has no time limit
	TooFar    bool           // too many jobs are ahead
}

// estimate plays the line forward. The gates are those of the job as it really is.
func (e *exam) estimate(gated *Job) Estimate {
	switch {
	case !waitingHelps(e.blockers) || len(gated.Awaits) > 0 || gated.inPool() || e.job.wants() == 0:
		return Estimate{}
	case e.cutShort:
		return Estimate{TooFar: true}
	}
	future, placements := e.forecast(), 0
	for _, j := range append(slices.Clone(e.ahead), e.job) {
		if j.inPool() {
			return Estimate{}
		}
		for r := e.cluster.request(j, e.now); r.wants > 0; r.wants, r.atOnce = r.wants-r.atOnce, 1 {
			if placements++; placements > maxPlacements {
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
				return Estimate{Start: start.UTC()}
			}
			for _, node := range nodes {
				r.count(node, 1)
				ends := deadline(time.Unix(0, future.at), e.cluster.TimeLimit(j))
				future.start(&Task{Job: j, Node: r.layout.nodes[node], deadline: ends, order: never})
			}
		}
	}
	return Estimate{}
}
