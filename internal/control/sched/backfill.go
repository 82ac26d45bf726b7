package sched

import (
	"slices"
	"time"
)

// These bound the forecasts of one pass.
const (
	// maxFirstHolds is for the jobs that are first in line for some nodes or a limit.
	maxFirstHolds = 8
	// maxDepth is how many jobs behind those a pass tries to hold room for.
	maxDepth = 32
	// maxDepthOfOneKind keeps one array, or one class of jobs, from using up the whole depth.
	maxDepthOfOneKind = 8
	// maxForecastWork ends the deep holds early in a large cluster. It counts the starts and ends that are played forward.
	maxForecastWork = 10_000
)

// looksPast reports whether a pass goes on to the next job of a class after a refusal. That
// job will be refused too, but room may be held for it.
func (p *pass) looksPast(cl *class, r *request) bool {
	if cl == nil || cl.jobs.Len() == 1 || r.job.inPool() || p.cluster.queueRefuses(r.job) {
		return false
	}
	isFull := len(p.refused)+p.depth >= maxDepth || p.lookedPast[cl]+1 >= maxDepthOfOneKind
	if isFull || !p.isWorthAHold(r) {
		return false
	}
	p.lookedPast = addCount(p.lookedPast, cl, 1)
	return true
}

// holdForRefused makes the holds of the jobs refused so far. It is put off until
// some job behind them could start, which in a full cluster is seldom.
func (p *pass) holdForRefused() {
	for _, r := range p.refused {
		if r.refusedAlone && r.job.hasChoice() { // It has since got room in another queue.
			continue
		}
		limit := p.awaitedLimit(r)
		isFirst := p.firstHolds < maxFirstHolds && p.isFirstInLine(r, limit)
		switch {
		case !isFirst && !p.mayGoDeeper(r) || !p.isWorthAHold(r):
		case isFirst:
			p.holdFirst(r, limit)
		default:
			p.holdDeep(r, maxDepthOfOneKind)
		}
	}
	p.refused = nil
}

// isWorthAHold is couldEverFit, which is worked out once for the jobs of a class that have got nothing in this pass.
func (p *pass) isWorthAHold(r *request) bool {
	cl := r.job.class
	if cl == nil || r.last >= 0 || r.job.inPool() || p.order.subject != nil && r.job.isVariantOf(p.order.subject) {
		return p.couldEverFit(r)
	}
	if _, isKnown := p.hasChance[cl]; !isKnown {
		p.hasChance[cl] = p.couldEverFit(r)
	}
	return p.hasChance[cl]
}

func (p *pass) mayGoDeeper(r *request) bool {
	return !r.job.inPool() && p.depth < maxDepth && p.forecastWork < maxForecastWork
}

// awaitedLimit is the limit that refuses a request, or onNodes.
func (p *pass) awaitedLimit(r *request) int {
	for _, ch := range r.charges {
		if p.room.refuses(r, ch) {
			return ch.limit
		}
	}
	return onNodes
}

// isFirstInLine reports whether no earlier job is the first in line for the same limit or the
// same nodes. Such a job gets a hold even if nobody knows when it can start. Doing that for every
// blocked job would leave the cluster idle; doing it for one would let a job that waits for GPUs
// starve one that does not.
func (p *pass) isFirstInLine(r *request, limit int) bool {
	return !slices.ContainsFunc(p.holds, func(h *hold) bool {
		switch {
		case h.isDeep:
			return false
		case h.job == r.job || limit != onNodes || h.limit != onNodes:
			return h.job == r.job || limit == h.limit
		}
		for node := range h.free {
			if r.fit == nil || r.has(node) && r.flawsOf(node)&^closed == 0 {
				return true
			}
		}
		return false
	})
}

// holdFirst holds room for a job that is first in line.
func (p *pass) holdFirst(r *request, limit int) {
	var h *hold
	if r.job.inPool() {
		h = p.holdLimits(r, limit)
	} else {
		h = p.holdAmongOthers(r, limit)
	}
	if h == nil && !r.job.inPool() {
		h = p.holdRegardless(r, limit)
	}
	if h == nil {
		return
	}
	p.firstHolds++
	p.holds = append(p.holds, h)
	if h.start != never {
		p.holdDeep(r.rest(), maxDepthOfOneKind-1)
	}
}

// holdDeep holds room for up to some number of a job's next starts, as long as it is known when they can be.
func (p *pass) holdDeep(r *request, starts int) {
	for ; starts > 0 && r.wants > 0 && p.mayGoDeeper(r); starts-- {
		if r.isRest && p.forecastWork > maxForecastWork/4 { // The first starts of other jobs matter more.
			return
		}
		p.depth++
		h := p.holdAmongOthers(r, onNodes)
		if h == nil {
			return
		}
		h.isDeep = true
		p.holds = append(p.holds, h)
		r = r.rest()
	}
}

// rest is what a request wants after its next start. It wants nothing if that depends on where the start will be.
func (r *request) rest() *request {
	rest := r.clone()
	rest.advance(r.atOnce)
	rest.isRest = true
	if r.job.dependsOnItsTasks() {
		rest.wants = 0
	}
	return rest
}

// holdLimits is the hold of a pool's job. It is not known when machines will be given back.
func (p *pass) holdLimits(r *request, limit int) *hold {
	if limit == onNodes {
		return nil
	}
	after := p.room.clone()
	after.charge(r.charges, r.atOnce)
	h := newHold(r, never, limit)
	h.cover(r, nil, after)
	return h
}

// holdAmongOthers holds the first room that delays no job of an earlier hold. It returns nil if it is not known when that is.
func (p *pass) holdAmongOthers(r *request, limit int) *hold {
	r = r.clone()
	future := p.forecastBehind(p.holdsAgainst(r.job))
	nodes := future.awaitKnown(r)
	if nodes == nil {
		return nil
	}
	h := p.holdOn(nodes, r, newHold(r, future.at, limit), future.room)
	for _, later := range future.holds {
		for _, t := range h.tasks {
			later.take(t, p.room)
		}
	}
	return h
}

// holdRegardless holds the room that the running tasks will leave first, whoever else it is held for.
func (p *pass) holdRegardless(r *request, limit int) *hold {
	r = r.clone()
	future := p.forecast()
	nodes := future.await(r)
	if nodes == nil {
		return nil
	}
	after := future.room
	// If the start is unknown, so is what will have ended by then. Only what is free now can be counted on.
	if future.at == never {
		after = p.room.clone()
	}
	return p.holdOn(nodes, r, newHold(r, future.at, limit), after)
}

// holdOn fills in a hold, given the room just before its start.
func (p *pass) holdOn(nodes []int, r *request, h *hold, after *room) *hold {
	for _, node := range nodes {
		t := newTask(r.job, r.layout.nodes[node], r.deadline)
		t.order = never
		after.give(t, -1)
		if h.start != never {
			h.tasks = append(h.tasks, t)
		}
	}
	h.cover(r, nodes, after)
	return h
}

// gap is the time before a hold begins, in which other jobs may use its room.
type gap struct {
	end     int64
	heldFor int64 // the number of the job
}

// gapOf finds the first hold on its node that a task has been let in front of.
func gapOf(t *Task, holds []*hold) (found *gap) {
	for _, h := range holds {
		if h.covers[t.Node.index] && !h.isOutlastedBy(t.deadline) && (found == nil || h.start < found.end) {
			found = &gap{h.start, h.job.Number}
		}
	}
	return found
}

// gapEnd is the latest time by which the exam's job must end in order to start now, or zero if none would do.
// It is no later than the start of the hold that has refused the job.
func (e *exam) gapEnd(refusing *hold) time.Time {
	if e.job.inPool() || refusing.start == never {
		return time.Time{}
	}
	if !e.full {
		return time.Unix(0, refusing.start)
	}
	holds := e.holdsAgainst(e.job)
	holds = holds[:min(e.holdsAhead[e.job], len(holds))]
	r := e.cluster.request(e.job, e.now)
	var latest time.Time
	for _, h := range holds {
		r.deadline = h.start
		if h.start <= refusing.start && h.start > max(r.start, nanos(latest)) && e.room.find(r, holds) != nil {
			latest = time.Unix(0, h.start)
		}
	}
	return latest
}
