package sched

import (
	"maps"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// request is a job as one pass sees it.
type request struct {
	*fit
	job             *Job
	layout          *layout
	charges         []charge
	start, deadline int64         // of its next task, which starts now unless a forecast has moved it
	duration        time.Duration // from one to the other, or 0 for any time

	wants, atOnce int         // how many more slots it wants, and how many of them it needs together
	isRest        bool        // it is for the starts that follow one for which room is held
	done          bool        // it has been refused in this pass
	refusedAlone  bool        // that was for a reason which the others of its class do not share
	onNode        map[int]int // its tasks by node, if they bear on how many more a node takes
	onePerNode    bool        // the tasks that start together must be on distinct nodes
	choices       []nodeSet   // those of its makeup that its tasks leave it
	quorums       []quorum    // those of its makeup, while it has a whole gang to start
	chargesVary   bool        // its charges are the least, since they depend on the node
	pinned        int         // the domain that its tasks are in, or anyDomain
	last          int         // the node that took its last task, or -1
}

const anyDomain = -1

func (c *Cluster) request(j *Job, now time.Time) *request {
	r := &request{
		job: j, layout: c.layout(), charges: c.config.charges(j, nil), duration: j.durationWith(c.TimeLimit(j)),
		wants: j.wants(), atOnce: j.AtOnce(), pinned: anyDomain, last: -1,
	}
	r.moveTo(now.UnixNano())
	if j.inPool() {
		r.atOnce = max(1, j.minSlots()-j.granted)
		if size := j.Demand.GangSize; size > 0 {
			r.atOnce = max(1, min(size-j.granted%size, r.wants))
		}
		return r
	}
	r.fit = c.fit(j)
	r.onePerNode = j.inGangs() || j.Demand.TakesWholeNodes()
	r.choices = r.makeup.choices
	if r.atOnce >= j.Demand.Gang {
		r.quorums = r.makeup.quorums
	}
	if j.Demand.TakesWholeNodes() {
		r.charges = c.config.chargesFor(j, &r.least, nil)
		r.chargesVary = r.isUneven && c.config.hasLimitsFor(j)
	}
	if j.Demand.TasksPerNode > 0 || j.sharesOnlyWithItself() {
		r.onNode = map[int]int{}
	}
	if r.onNode != nil || r.domain != nil || len(r.choices) > 0 {
		for n, tasks := range j.onNode {
			r.count(n.index, tasks)
		}
	}
	return r
}

// advance notes that the request has got some slots. Unless it has several gangs, any further task may start by itself.
func (r *request) advance(slots int) {
	r.wants -= slots
	if !r.job.inGangs() {
		r.atOnce = 1
		r.quorums = nil
	}
}

// size is what each of its tasks holds at least.
func (r *request) size() *model.Resources {
	if r.fit == nil {
		return &r.job.Demand.PerTask
	}
	return &r.least
}

// isTied reports whether its own tasks keep the request to some of the nodes that would suit it.
func (r *request) isTied() bool {
	return r.pinned != anyDomain || r.fit != nil && len(r.choices) < len(r.makeup.choices)
}

// mostOnOneNode is how many of the tasks that start together an empty node may take, or 0 for any number.
func (r *request) mostOnOneNode() int {
	if r.onePerNode {
		return 1
	}
	return r.job.Demand.TasksPerNode
}

// count notes tasks of the job itself on a node.
func (r *request) count(node, tasks int) {
	if r.onNode != nil {
		r.onNode[node] += tasks
	}
	if tasks <= 0 || r.job.inGangs() { // Each of several gangs chooses afresh.
		return
	}
	// A node that has since lost its label pins the job to no domain.
	if domain := r.domainOf(node); domain > 0 {
		r.pinned = max(r.pinned, domain)
	}
	if len(r.choices) > 1 {
		r.keepChoicesWith(node)
	}
}

func (r *request) clone() *request {
	copied := *r
	copied.onNode = maps.Clone(r.onNode)
	return &copied
}

// flawsOf adds the flaws that depend on more than the job's shape.
func (r *request) flawsOf(node int) flaws {
	f := r.flaws[node] | r.reservationFlaws(node)
	if r.pinned != anyDomain && r.domainOf(node) != r.pinned {
		f |= offTopology
	}
	return f
}

// slotsIn is how many more tasks a node takes, given what is free on it.
func (r *request) slotsIn(free []int64, node int) int {
	slots := r.need.slots(free)
	if slots == 0 || r.intruders(free, node) > 0 {
		return 0
	}
	if r.onePerNode {
		slots = 1
	}
	if most := r.job.Demand.TasksPerNode; most > 0 {
		return max(0, min(slots, most-r.onNode[node]))
	}
	return slots
}

// isBoundBy reports whether a limit can refuse the request.
func (r *request) isBoundBy(limit int) bool {
	return slices.ContainsFunc(r.charges, func(ch charge) bool { return ch.limit == limit && !ch.skipped })
}
