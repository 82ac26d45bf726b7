package sched

import (
	"reflect"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Change replaces a job's demand. What each task takes must stay the same while any is live. The job's
// tasks move to the new queue's accounts, and get the deadlines of the new time limit.
func (c *Cluster) Change(j *Job, d model.Demand, now time.Time) {
	tasks := c.tasksOf(j)
	granted := j.granted
	c.grant(j, 0)
	for _, t := range tasks {
		c.tasks.Delete(t)
		c.count(t, -1, now)
	}
	c.dismissStandIns(j)
	j.Demand = d
	j.shared = nil
	c.prepare(j)
	for _, t := range tasks {
		if !t.stopping {
			t.deadline = c.deadline(j, t.placed)
		}
		c.count(t, +1, now)
		c.tasks.Set(t)
	}
	c.grant(j, granted)
	c.Update(j)
}

// Overrun is what a job's running tasks would get in the way of if they ran for longer.
type Overrun struct {
	Reservation string // one that the job may not use
	Waiting     *Job   // a job that they were let in front of, because they would end in time
}

// Overruns says what a longer time limit would make a job's running tasks run into, that they do not already.
func (c *Cluster) Overruns(j *Job, limit time.Duration) (o Overrun) {
	for _, t := range c.tasksOf(j) {
		if t.stopping || j.inPool() {
			continue
		}
		placed := t.placed.UnixNano()
		deadline := deadlineAfter(placed, j.durationWith(limit))
		for _, r := range c.layout().calendar[t.Node.index] {
			if r.closes(j, placed, deadline) && !r.closes(j, placed, t.deadline) {
				o.Reservation = r.Name
			}
		}
		if g := t.filledGap; g != nil && deadline > max(g.end, t.deadline) {
			if waiting := c.jobs[g.heldFor]; waiting != nil && waiting != j && waiting.wants() > 0 {
				o.Waiting = waiting
			}
		}
	}
	return o
}

// SharedDemand is a copy of the job's demand that no change touches, so other goroutines may read it.
func (j *Job) SharedDemand() *model.Demand {
	if j.shared == nil {
		j.shared = new(j.Demand)
	}
	return j.shared
}

// shareDemand lets a run of jobs that ask for the same, as most backlogs are, have one SharedDemand.
func (c *Cluster) shareDemand(j *Job) {
	if reflect.DeepEqual(c.lastDemand, &j.Demand) {
		j.shared = c.lastDemand
	} else {
		c.lastDemand = new(j.Demand)
	}
}

func (c *Cluster) tasksOf(j *Job) (tasks []*Task) {
	if j.live == 0 {
		return nil
	}
	c.tasks.Scan(func(t *Task) bool {
		if t.Job == j {
			tasks = append(tasks, t)
		}
		return len(tasks) < j.live
	})
	return tasks
}
