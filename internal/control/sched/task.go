package sched

import (
	"math"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Task is a task that has been placed on a node.
type Task struct {
	Job  *Job
	Node *Node

	deadline int64 // when it is killed at the latest, in Unix nanoseconds; or never
	order    int64 // grows with each task that is placed

	// A pass plays thousands of tasks forward. These spare it a look at each one's job.
	holds       model.Resources // Its devices are shared, and must not be changed.
	number      int64           // the job's
	isExclusive bool
	inPool      bool
	charges     []charge
	chargedBy   *config // the one under which charges holds, if any

	stopping  bool // it has been told to end
	preempted bool // it will be pending again once it has ended
	placed    time.Time
	gang      int64 // It tells apart the gangs of a job that has several.
	filledGap *gap  // set if it started in room that was held for another job
}

func newTask(j *Job, n *Node, deadline int64) *Task {
	return &Task{Job: j, Node: n, deadline: deadline, holds: *j.sizeOn(n), number: j.Number, isExclusive: j.Demand.Exclusive, inPool: j.inPool()}
}

// noteCharges keeps a task's charges for as long as a config holds.
func (t *Task) noteCharges(c *config) {
	t.chargedBy = nil
	t.charges = c.chargesOf(t)
	t.chargedBy = c
}

// Holds is what the task has reserved. The caller must not change it.
func (t *Task) Holds() model.Resources { return t.holds }

// never is the deadline of a task that has no time limit.
const never = math.MaxInt64

// lastNano stands for any time that Unix nanoseconds cannot hold, such as a beginTime in the year 2999.
const lastNano = never - 1

func nanos(t time.Time) int64 {
	if t.After(time.Unix(0, lastNano)) {
		return lastNano
	}
	if t.Before(time.Unix(0, 0)) {
		return 0
	}
	return t.UnixNano()
}

// deadline is when a task of a job is killed at the latest. The grace period counts, or else a job
// could fill a short gap and then outstay it. The default of a few seconds is too small to matter.
func (c *Cluster) deadline(j *Job, start time.Time) int64 {
	return deadlineAfter(start.UnixNano(), j.durationWith(c.TimeLimit(j)))
}

// durationWith is how long a task with some time limit may keep its room, or 0 for any time.
func (j *Job) durationWith(limit time.Duration) time.Duration {
	if limit == 0 || limit > never-j.grace() {
		return 0
	}
	return limit + j.grace()
}

func deadlineAfter(start int64, duration time.Duration) int64 {
	if duration == 0 || int64(duration) > never-start {
		return never
	}
	return start + int64(duration)
}

// endsBefore expects tasks without a time limit to end oldest first. The guess
// may be wrong, but it is stable, so a hold stays on the same nodes.
func endsBefore(a, b *Task) bool {
	if a.deadline != b.deadline {
		return a.deadline < b.deadline
	}
	return a.order < b.order
}

// Restore adds the task with an index, which was placed at an earlier time. Call Update after the job's last.
func (c *Cluster) Restore(j *Job, index int, n *Node, placed, now time.Time) *Task {
	c.lastTask++
	t := newTask(j, n, c.deadline(j, placed))
	t.placed = placed
	t.order = c.lastTask
	if j.inGangs() { // The gangs that a pass starts have positive numbers.
		t.gang = int64(-1 - index/j.Demand.GangSize)
	}
	c.count(t, +1, now)
	c.tasks.Set(t)
	return t
}

// Stopping says that a task has been told to end. It keeps its room for up to its grace period.
func (c *Cluster) Stopping(t *Task, reason model.StopReason, now time.Time) {
	if t.stopping {
		return
	}
	c.tasks.Delete(t)
	t.deadline = min(t.deadline, now.Add(model.GracePeriod(t.Job.Demand.GracePeriod, reason)).UnixNano())
	t.stopping = true
	t.preempted = reason == model.StopPreempted
	c.tasks.Set(t)
	c.stopping[t] = true
	t.Job.stoppingTasks++
	c.Update(t.Job)
}

// End frees what a task holds. Call Update once the job's Pending is right.
func (c *Cluster) End(t *Task, now time.Time) {
	c.tasks.Delete(t)
	c.count(t, -1, now)
	if !t.preempted {
		c.departures++
	}
	if t.stopping {
		delete(c.stopping, t)
		t.Job.stoppingTasks--
	}
}

// count adds a task to the sums of its node, job, limits and shares, or with a sign of -1 takes it out.
func (c *Cluster) count(t *Task, sign int, now time.Time) {
	j := t.Job
	t.Node.used.Add(t.holds, sign)
	t.Node.tasks += sign
	if j.Demand.Exclusive {
		t.Node.exclusive += sign
	}
	j.live += sign
	j.onNode = addCount(j.onNode, t.Node, sign)
	if j.inGangs() {
		j.gangs = addCount(j.gangs, t.gang, sign)
	}
	c.charge(t, sign)
	if sign > 0 {
		t.noteCharges(c.config)
	}
	if t.Node.Job == 0 {
		j.account.add(t.holds, sign, c.scale(), now)
		c.useChanged = now
	}
}

// addCount adds to one of some counts, and keeps none that is zero.
func addCount[K comparable](counts map[K]int, key K, n int) map[K]int {
	if counts == nil {
		counts = map[K]int{}
	}
	counts[key] += n
	if counts[key] == 0 {
		delete(counts, key)
	}
	return counts
}

// TimeLimit is the longest that one of a job's tasks may run; 0 for no limit.
func (c *Cluster) TimeLimit(j *Job) time.Duration {
	if own := j.Demand.MaxRunDuration; own != 0 {
		return time.Duration(own)
	}
	return time.Duration(c.config.queue(j).MaxRunDuration)
}
