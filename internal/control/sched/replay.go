package sched

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// These keep a replay to about ten milliseconds. They count work and not time, so that
// the same cluster always gets the same answer.
const (
	maxReplayedItems = 4000 // the nodes, jobs and tasks that it copies
	maxReplayWork    = 1_000_000
)

// replay runs the scheduler itself on a copy of the cluster, in which every task runs to its
// time limit and no job is submitted, until one job starts.
type replay struct {
	outlook
	cluster   *Cluster
	subject   *Job
	now       time.Time
	originals map[*Job]*Job // by copy
	early     []*Job        // the jobs whose beginTime has yet to come
	live      []*Task       // the tasks that it has started, and not yet ended
}

// replay reports whether it got as far as it could: to the job's start, or to where nothing
// more happens at a known time.
func (t *trial) replay() (o outlook, isSettled bool) {
	c := &t.cluster
	if t.job.inPool() || len(c.nodes)+len(c.jobs)+c.tasks.Len() > maxReplayedItems {
		return outlook{}, false
	}
	y := t.newReplay()
	for work := c.replayWork; work > 0; work -= y.cluster.workOfPass() {
		p := y.cluster.run(y.now, nil)
		if y.subject.wants() > 0 {
			if p.serves(y.subject) {
				y.Start = y.now.UTC()
				return y.outlook, true
			}
			y.blameRivals(p)
		}
		y.cluster.Apply(&p.plan, y.now)
		y.live = append(y.live, p.plan.Starts...)
		if !p.plan.Again && !y.advance() {
			y.Estimate = y.awaitUnlimited()
			return y.outlook, true
		}
	}
	return outlook{ahead: y.ahead}, false
}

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

// blameRivals notes the jobs but for which a pass would have started the subject.
func (y *replay) blameRivals(p *pass) {
	if h := p.heldBack[y.subject]; h != nil {
		y.blame(y.originals[h.job])
		return
	}
	jobs, tasksOf := y.started(p)
	counted := p.room.clone().tally(p.request(y.subject), nil)
	give := func(j *Job, sign int64) {
		for _, t := range tasksOf[j] {
			counted.give(t, sign)
		}
	}
	for _, j := range jobs {
		give(j, +1)
	}
	if !counted.fits() {
		return
	}
	// Put back each job that leaves room for the subject. Any of the others would take the last of it.
	var last []*Job
	for _, j := range jobs {
		give(j, -1)
		if !counted.fits() {
			give(j, +1)
			last = append(last, j)
		}
	}
	if len(last) == 0 {
		return
	}
	// A job that was put back is to blame too, if there would be room for one of those in its place.
	give(last[0], -1)
	for _, j := range jobs {
		if slices.Contains(last, j) {
			y.blame(y.originals[j])
			continue
		}
		give(j, +1)
		if counted.fits() {
			y.blame(y.originals[j])
		}
		give(j, -1)
	}
}

// started lists the live tasks that the replay has started, by job, and the jobs in the order of their starts.
func (y *replay) started(p *pass) (jobs []*Job, tasksOf map[*Job][]*Task) {
	tasksOf = map[*Job][]*Task{}
	for _, t := range slices.Concat(y.live, p.plan.Starts) {
		if tasksOf[t.Job] == nil {
			jobs = append(jobs, t.Job)
		}
		tasksOf[t.Job] = append(tasksOf[t.Job], t)
	}
	return jobs, tasksOf
}

// advance goes to the next time at which something is known to happen, and reports whether there is one.
func (y *replay) advance() bool {
	c := y.cluster
	next := int64(never)
	if t, exists := c.tasks.Min(); exists {
		next = t.deadline
	}
	for _, j := range y.early {
		next = min(next, j.Demand.BeginTime.UnixNano())
	}
	for _, n := range c.nodes {
		if n.resumesAfter(y.now) {
			next = min(next, n.Info.PausedUntil.UnixNano())
		}
	}
	if next == never {
		return false
	}
	before := y.now
	y.now = time.Unix(0, max(next, before.UnixNano()))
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
	y.AfterGrace = false
	y.live = slices.DeleteFunc(y.live, func(t *Task) bool { return t.deadline <= y.now.UnixNano() })
	for {
		t, exists := c.tasks.Min()
		if !exists || t.deadline > y.now.UnixNano() {
			return
		}
		y.AfterGrace = t.stopping
		c.End(t, y.now)
		if t.preempted {
			t.Job.Pending++
		}
		c.Update(t.Job)
	}
}

// awaitUnlimited finds the task that the subject is left waiting for, or else the job that room is held for is.
func (y *replay) awaitUnlimited() Estimate {
	p := y.cluster.run(y.now, nil)
	j := y.subject
	for p.heldBack[j] != nil {
		j = p.heldBack[j].job
	}
	future := p.forecast()
	if j.inPool() || future.await(y.cluster.request(j, y.now)) == nil || future.at != never {
		return Estimate{}
	}
	return future.estimate(j)
}
