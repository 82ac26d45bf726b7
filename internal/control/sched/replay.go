package sched

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// These keep a replay to about ten milliseconds. They count work and not time, so that
// the same cluster always gets the same answer.
const (
	maxReplayedItems   = 4000 // the nodes, jobs and tasks that it copies
	maxReplayWork      = 1_000_000
	workOfForecastStep = 8
)

// replay runs the scheduler itself on a copy of the cluster, in which every task runs to its
// time limit and no job is submitted, until one job starts.
type replay struct {
	cluster   *Cluster
	subject   *Job
	now       time.Time
	originals map[*Job]*Job // by copy
	early     []*Job        // the jobs whose beginTime has yet to come
	live      []*Task       // the tasks that it has started, and not yet ended

	moments  []moment // one for each pass
	estimate Estimate
}

// replay reports whether it got as far as it could: to the job's start, or to where nothing
// more happens at a known time.
func (t *trial) replay() (o outlook, isSettled bool) {
	c := &t.cluster
	isTooLate := t.job.Early && nanos(t.job.Demand.BeginTime) == lastNano
	if isTooLate || t.job.inPool() || c.size() > maxReplayedItems {
		return outlook{}, false
	}
	y := t.newReplay()
	if !y.run(c.replayWork) {
		return outlook{}, false
	}
	o = outlook{Estimate: y.estimate, ahead: y.ahead()}
	if len(o.ahead) > 0 && !o.Start.IsZero() { // Jobs that were in its way for a while may have cost it no time in the end.
		alone := t.newReplay()
		alone.holdOthers()
		if alone.run(c.replayWork) && (alone.estimate.Start.IsZero() || !alone.estimate.Start.Before(o.Start)) {
			o.ahead = nil
		}
	}
	return o, true
}

// run reports whether the replay came to its end within some amount of work.
func (y *replay) run(work int) bool {
	for ; work > 0; work -= y.cluster.workOfPass() {
		p := y.cluster.run(y.now, nil)
		if y.subject.wants() > 0 && p.serves(y.subject) {
			y.estimate.Start = y.now.UTC()
			return true
		}
		work -= p.forecastWork * workOfForecastStep
		y.live = append(y.live, p.plan.Starts...)
		y.moments = append(y.moments, y.momentOf(p))
		y.cluster.Apply(p.finalPlan(), y.now)
		if !p.plan.Again && !y.advance() {
			y.estimate = y.awaitUnlimited()
			return true
		}
	}
	return false
}

func (y *replay) holdOthers() {
	for _, j := range y.cluster.jobs {
		j.Held = j != y.subject
		y.cluster.Update(j)
	}
}

func (c *Cluster) size() int { return len(c.nodes) + len(c.jobs) + c.tasks.Len() }

// workOfPass is roughly proportional to the time that a pass takes.
func (c *Cluster) workOfPass() int {
	const perClass = 64
	return (len(c.nodes)+perClass)*(len(c.classes)+2) + 8*c.tasks.Len()
}

// newReplay opens all of the job's gates but its beginTime.
func (t *trial) newReplay() *replay {
	subject := t.job
	subject.Held = false
	subject.Awaits = nil
	subject.Forbidden = nil
	cluster, copies := t.cluster.copyWith(&subject)
	y := &replay{cluster: cluster, subject: copies[&subject], now: t.now, originals: map[*Job]*Job{}}
	for original, j := range copies {
		y.originals[j] = original
		if j.Early {
			y.early = append(y.early, j)
		}
	}
	return y
}

// advance goes to the next time at which something is known to happen, and reports whether there is one.
func (y *replay) advance() bool {
	c := y.cluster
	next := c.config.nextEdge(y.now.UnixNano())
	if t, exists := c.tasks.Min(); exists {
		next = min(next, t.deadline)
	}
	for _, j := range y.early {
		next = min(next, nanos(j.Demand.BeginTime))
	}
	for _, n := range c.nodes {
		if n.resumesAfter(y.now) {
			next = min(next, nanos(n.Info.PausedUntil))
		}
	}
	if next >= lastNano {
		return false
	}
	before := y.now
	y.now = time.Unix(0, max(next, before.UnixNano()))
	c.SetTime(y.now)
	y.endTasks()
	y.early = slices.DeleteFunc(y.early, func(j *Job) bool {
		j.Early = j.Demand.BeginTime.After(y.now)
		if !j.Early {
			c.Update(j)
		}
		return !j.Early
	})
	for _, n := range c.nodes {
		if n.resumesAfter(before) && !n.resumesAfter(y.now) {
			n.State = model.NodeReady
			n.Paused = false
			c.NodeChanged(n)
		}
	}
	return true
}

func (y *replay) endTasks() {
	c := y.cluster
	y.estimate.AfterGrace = false
	y.live = slices.DeleteFunc(y.live, func(t *Task) bool { return t.deadline <= y.now.UnixNano() })
	for {
		t, exists := c.tasks.Min()
		if !exists || t.deadline > y.now.UnixNano() {
			return
		}
		y.estimate.AfterGrace = t.stopping
		c.End(t, y.now)
		if t.preempted {
			t.Job.Pending++
		}
		if t.Job.stoppingTasks == 0 {
			t.Job.Regrouping = 0
		}
		c.Update(t.Job)
	}
}

// awaitUnlimited finds the task that the subject is left waiting for. If room is held for another job, it is that job's.
func (y *replay) awaitUnlimited() Estimate {
	p := y.cluster.run(y.now, nil)
	j := p.examine(y.subject, false).job
	for p.heldBack[j] != nil {
		j = p.heldBack[j].job
	}
	future := p.forecast()
	if j.inPool() || future.await(y.cluster.request(j, y.now)) == nil || future.at != never {
		return Estimate{}
	}
	return future.estimate(j)
}
