package sched

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// maxRivals bounds how many jobs ahead an explanation looks at.
const maxRivals = 1000

// checkPriority says whether a job is ahead. It is cheap enough for a review, and so does not
// ask whether that job will delay this one. A full exam leaves the question to lookAhead.
func (e *exam) checkPriority(r *request) {
	if !waitingHelps(e.blockers) {
		return
	}
	var found rivals
	if !e.full {
		found = e.findRivals(r, 1)
	}
	e.addPriority(found.contenders(), found.truncated)
}

// addPriority adds the blocker for some jobs that go first, and for the one that room is held for.
func (e *exam) addPriority(ahead []*Job, truncated bool) {
	behind := Behind{AtLeast: truncated}
	if h := e.heldBack[e.job]; h != nil {
		behind.HeldFor = true
		if h.start != never {
			behind.Until = time.Unix(0, h.start)
		}
		behind.GapEnd = e.gapEnd(h)
		others := slices.DeleteFunc(slices.Clone(ahead), h.job.isVariantOf)
		ahead = slices.Insert(others, 0, h.job)
	}
	if len(ahead) == 0 && len(e.blockers) > 0 {
		return
	}
	for _, j := range ahead[:min(len(ahead), mostNamed)] {
		behind.First = append(behind.First, Rival{Job: j.Name, Number: j.Number, Priority: j.Demand.Priority})
	}
	behind.Jobs = len(ahead)
	e.blockers = append(e.blockers, Blocker{Code: model.Priority, WaitingHelps: true, Detail: behind})
}

// rivals are waiting jobs that come before another and want the same thing, in their order.
type rivals struct {
	all       []rival
	truncated bool // there are more of them
}

type rival struct {
	job *Job
	// limited says that it waits for a limit which the other job does not share. It may never get in the way.
	limited bool
}

// contenders leaves out the rivals that wait for a limit of their own.
func (rs rivals) contenders() (jobs []*Job) {
	isListed := map[int64]bool{} // A job may be a rival in several queues.
	for _, other := range rs.all {
		if !other.limited && !isListed[other.job.Number] {
			isListed[other.job.Number] = true
			jobs = append(jobs, other.job)
		}
	}
	return jobs
}

// findRivals walks the order up to the exam's job, and stops early once it has enough contenders.
// Only a full exam lists the limited rivals.
func (e *exam) findRivals(r *request, most int) (found rivals) {
	type verdict struct{ competes, limited bool }
	verdicts := map[*class]verdict{}
	var contenders, limited int
	hasNodes := r.fit != nil && e.room.tally(r, nil).hasNodes()
	o := e.cluster.newOrder(e.now, e.job)
	for leaf := o.next(); leaf != nil && leaf.job != e.job; leaf = o.next() {
		v, isKnown := verdicts[leaf.class]
		if !isKnown {
			other := e.request(leaf.job)
			v.limited = e.room.hasOwnLimit(other, r)
			v.competes = (e.full || !v.limited) && e.competes(r, other, hasNodes)
			verdicts[leaf.class] = v
		}
		switch {
		case !v.competes || v.limited && limited == most:
			o.refused(leaf)
			continue
		case v.limited:
			limited++
		case contenders == most:
			found.truncated = true
			return found
		default:
			contenders++
		}
		found.all = append(found.all, rival{leaf.job, v.limited})
		o.served(leaf, &leaf.job.Demand.PerTask, leaf.job.AtOnce(), false)
	}
	return found
}

// hasOwnLimit reports whether a request is refused by a limit that does not apply to another.
func (m *room) hasOwnLimit(r, other *request) bool {
	return slices.ContainsFunc(r.charges, func(ch charge) bool { return m.refuses(r, ch) && !other.isBoundBy(ch.limit) })
}

// competes reports whether another job may take what a request needs, and leave too little for it.
func (e *exam) competes(r, other *request, hasNodes bool) bool {
	wantsTheSame := e.room.contendsForLimit(r, other) || e.room.contendsForNodes(r, other, hasNodes)
	return wantsTheSame && !e.cluster.queueRefuses(other.job) && e.couldEverFit(other)
}

// contendsForLimit reports whether a limit that binds a request has too little left for both.
func (m *room) contendsForLimit(r, other *request) bool {
	return slices.ContainsFunc(other.charges, func(theirs charge) bool {
		left := m.spare[theirs.limit] - theirs.amount*int64(other.wants)
		return slices.ContainsFunc(r.charges, func(mine charge) bool {
			return mine.limit == theirs.limit && !mine.skipped && mine.tasksIn(left) < r.atOnce
		})
	})
}

// contendsForNodes reports whether a node that suits both requests has too little of something
// for both, and the first cannot go elsewhere. If it lacks nodes already, one such node settles that.
func (m *room) contendsForNodes(r, other *request, hasNodes bool) bool {
	if r.fit == nil || other.fit == nil {
		return false
	}
	var isContested bool
	slots := make([]int, len(r.domains))
	left := make([]int64, m.free.width)
	for _, node := range r.nodes {
		most := other.need.slots(m.layout.usable.row(node))
		isShared := most > 0 && other.flawsOf(node)&^closed == 0
		if !isShared && !hasNodes || r.flawsOf(node)&^closed != 0 {
			continue
		}
		copy(left, m.free.row(node))
		if isShared && (r.job.Demand.Exclusive || other.job.Demand.Exclusive) {
			clear(left)
			isContested = true
		} else if isShared {
			for _, p := range other.need {
				left[p.column] -= p.amount * int64(min(other.wants, most))
			}
			isContested = isContested || r.lacksAnyOf(left, node, other.job)
		}
		if isContested && !hasNodes {
			return true
		}
		domain := r.domainOf(node)
		slots[domain] += r.slotsIn(left, node)
		if slots[domain] >= r.atOnce {
			return false
		}
	}
	return isContested
}

// lacksAnyOf reports whether, with what is free on a node, the request is short of a resource that a job takes.
func (r *request) lacksAnyOf(free []int64, node int, j *Job) bool {
	tasks := int64(min(r.atOnce, r.slotsIn(r.layout.usable.row(node), node)))
	return slices.ContainsFunc(r.need, func(p portion) bool { return free[p.column] < p.amount*tasks && p.of(&j.Demand.PerTask) > 0 })
}
