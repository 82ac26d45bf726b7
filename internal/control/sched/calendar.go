package sched

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// This file says what reservations mean for a task, given when it would run.

// endOf is when a task with a deadline has surely left its node. Unlike a deadline, it counts the default grace period too.
func (j *Job) endOf(deadline int64) int64 {
	if j.Demand.GracePeriod != nil || deadline >= lastNano-int64(model.DefaultGracePeriod) {
		return deadline
	}
	return deadline + int64(model.DefaultGracePeriod)
}

// moveTo makes the request that of a task which starts at another time.
func (r *request) moveTo(start int64) {
	r.start = start
	r.deadline = deadlineAfter(start, r.duration)
}

// closes reports whether a reservation keeps a job's task, which would run between two times, off its nodes.
func (r *reservation) closes(j *Job, start, deadline int64) bool {
	return r.start < j.endOf(deadline) && start < r.end && r.miss(j) != ""
}

// reservationOn is the reservation that a node is in when the request starts, apart from maintenance.
func (r *request) reservationOn(node int) *reservation {
	for _, timed := range r.layout.calendar[node] {
		if timed.isChargedAt(r.start) {
			return timed
		}
	}
	if present := r.layout.reservation[node]; present != nil && !present.isTimed {
		return present
	}
	return nil
}

// awaitedOn is the reservation that the request names, if it has a node but has yet to begin.
func (r *request) awaitedOn(node int) *reservation {
	if !r.job.namesReservation() {
		return nil
	}
	for _, timed := range r.layout.calendar[node] {
		if timed.start > r.start && timed.miss(r.job) == "" {
			return timed
		}
	}
	return nil
}

// isReserved reports whether the request's task would be within a reservation on a node, and so need no quota.
func (r *request) isReserved(node int) bool {
	if r.layout.calendar[node] == nil {
		return r.layout.reservation[node] != nil
	}
	in := r.reservationOn(node)
	return in != nil && (!in.isTimed || in.miss(r.job) == "") || r.awaitedOn(node) != nil
}

// reservationFlaws says whether reservations keep the request off a node for a time, or for good.
func (r *request) reservationFlaws(node int) (f flaws) {
	for _, timed := range r.layout.calendar[node] {
		switch {
		case !timed.closes(r.job, r.start, r.deadline):
		case timed.end == never:
			f |= reserved
		default:
			f |= closed
		}
	}
	switch in := r.reservationOn(node); {
	case in.miss(r.job) == "":
	case r.awaitedOn(node) != nil:
		f |= closed
	case r.job.namesReservation() || !in.isTimed:
		f |= reserved
	}
	return f
}

// StaysOpen reports whether reservations let a job start a task on an own node, both now and after some delay.
func (c *Cluster) StaysOpen(j *Job, n *Node, now time.Time, delay time.Duration) bool {
	if !slices.ContainsFunc(c.config.reservations, func(r *reservation) bool { return r.isTimed }) {
		return !j.namesReservation() || c.config.reservationOf[n.Name].miss(j) == ""
	}
	r := c.request(j, now)
	flawsNow := r.reservationFlaws(n.index)
	r.moveTo(nanos(now.Add(delay)))
	return flawsNow|r.reservationFlaws(n.index) == 0
}
