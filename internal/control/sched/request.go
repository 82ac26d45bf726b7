package sched

import (
	"maps"
	"slices"
	"time"
)

// request is a job as one pass sees it.
type request struct {
	*fit
	job      *Job
	layout   *layout
	charges  []charge
	deadline int64 // of a task that starts now

	wants, atOnce int         // how many more slots it wants, and how many of them it needs together
	done          bool        // it has been refused in this pass
	refusedAlone  bool        // that was for a reason which the others of its class do not share
	onNode        map[int]int // its tasks by node, if it has a cap on them
	pinned        int         // the domain that its tasks are in, or anyDomain
	last          int         // the node that took its last task, or -1
}

const anyDomain = -1

func (c *Cluster) request(j *Job, now time.Time) *request {
	r := &request{
		job: j, layout: c.layout(), charges: c.config.charges(j, nil), deadline: c.deadline(j, now),
		wants: j.wants(), atOnce: j.AtOnce(), pinned: anyDomain, last: -1,
	}
	if j.inPool() {
		r.atOnce = max(1, j.minSlots()-j.granted)
		return r
	}
	r.fit = c.fit(j)
	if j.Demand.TasksPerNode > 0 {
		r.onNode = map[int]int{}
	}
	if r.onNode != nil || r.domain != nil {
		for n, tasks := range j.onNode {
			r.count(n.index, tasks)
		}
	}
	return r
}

// advance notes that the request has got some slots. Any further task may start by itself.
func (r *request) advance(slots int) {
	r.wants -= slots
	r.atOnce = 1
}

// count notes tasks of the job itself on a node.
func (r *request) count(node, tasks int) {
	if r.onNode != nil {
		r.onNode[node] += tasks
	}
	// A node that has since lost its label pins the job to no domain.
	if domain := r.domainOf(node); tasks > 0 && domain > 0 {
		r.pinned = max(r.pinned, domain)
	}
}

func (r *request) clone() *request {
	copied := *r
	copied.onNode = maps.Clone(r.onNode)
	return &copied
}

// flawsOf adds the flaws that depend on more than the job's shape.
func (r *request) flawsOf(node int) flaws {
	f := r.flaws[node]
	if r.layout.reservation[node].miss(r.job) != "" {
		f |= reserved
	}
	if r.pinned != anyDomain && r.domainOf(node) != r.pinned {
		f |= offTopology
	}
	return f
}

// slotsIn is how many more tasks a node takes, given what is free on it.
func (r *request) slotsIn(free []int64, node int) int {
	slots := r.need.slots(free)
	if slots > 0 && r.onNode != nil {
		return max(0, min(slots, r.job.Demand.TasksPerNode-r.onNode[node]))
	}
	return slots
}

// isBoundBy reports whether a limit can refuse the request.
func (r *request) isBoundBy(limit int) bool {
	return slices.ContainsFunc(r.charges, func(ch charge) bool { return ch.limit == limit && !ch.skipped })
}

func (r *request) isReserved(node int) bool { return r.layout.reservation[node] != nil }
