package sched

import (
	"cmp"
	"slices"
	"time"
)

// A job with other queues waits in each of them as a stand-in, which is a copy that differs
// only in its queue. The first of its variants to get room decides the job's queue for good.

// Move says in which of its queues a job has got room.
type Move struct {
	Job   *Job
	Queue string
}

// hasChoice reports whether the job has other queues, or is a stand-in.
func (j *Job) hasChoice() bool { return j.standsFor != nil || len(j.Demand.OtherQueues) > 0 }

// principal is the job that this one stands in for, or else itself.
func (j *Job) principal() *Job { return cmp.Or(j.standsFor, j) }

func (j *Job) isVariantOf(other *Job) bool { return j.Number == other.Number }

// variants are the job and its stand-ins.
func (j *Job) variants() []*Job { return append([]*Job{j}, j.standIns...) }

// variantIn finds the stand-in for a queue, or else returns the job itself.
func (j *Job) variantIn(queue string) *Job {
	for _, s := range j.standIns {
		if s.Demand.Queue == queue {
			return s
		}
	}
	return j
}

func (c *Cluster) makeStandIns(j *Job) {
	j.standIns = nil
	for i, queue := range j.Demand.OtherQueues {
		if queue == j.Demand.Queue || j.variantIn(queue) != j {
			continue
		}
		s := &Job{Name: j.Name, Owner: j.Owner, Demand: j.Demand, standsFor: j, preference: 1 + i}
		s.Demand.Queue = queue
		s.Demand.OtherQueues = nil
		c.prepare(s)
		j.standIns = append(j.standIns, s)
	}
	j.syncStandIns()
}

// syncStandIns passes on to the stand-ins what decides whether the job wants room.
func (j *Job) syncStandIns() {
	for _, s := range j.standIns {
		s.Number = j.Number
		s.realNumber = j.realNumber
		s.Pending = j.Pending
		s.Held = j.Held
		s.Early = j.Early
		s.Awaits = j.Awaits
		s.Forbidden = j.Forbidden
		s.Ceiling = j.Ceiling
	}
}

// detachStandIns gives a copy of a job stand-ins of its own.
func (j *Job) detachStandIns() {
	j.standIns = slices.Clone(j.standIns)
	for i, s := range j.standIns {
		copied := *s
		copied.standsFor = j
		copied.class = nil
		j.standIns[i] = &copied
	}
	j.syncStandIns()
}

func (c *Cluster) dismissStandIns(j *Job) {
	for _, s := range j.standIns {
		s.Pending = 0
		c.classify(s)
	}
	j.standIns = nil
}

func (c *Cluster) move(m Move, now time.Time) {
	d := m.Job.Demand
	d.Queue = m.Queue
	d.OtherQueues = nil
	c.Change(m.Job, d, now)
}

// choose settles a job's queue as that of one of its variants. The others give up their place in the pass.
func (p *pass) choose(j *Job) {
	principal := j.principal()
	if !j.hasChoice() || slices.ContainsFunc(p.plan.Moves, func(m Move) bool { return m.Job == principal }) {
		return
	}
	p.plan.Moves = append(p.plan.Moves, Move{principal, j.Demand.Queue})
	for _, other := range principal.variants() {
		if other != j {
			r := p.request(other)
			r.done = true
			r.refusedAlone = true
		}
	}
	p.holds = p.holdsAgainst(j)
}

// holdsAgainst leaves out the holds of a job's other variants.
func (p *pass) holdsAgainst(j *Job) []*hold {
	if !j.hasChoice() {
		return p.holds
	}
	return slices.DeleteFunc(slices.Clone(p.holds), func(h *hold) bool { return h.job != j && h.job.isVariantOf(j) })
}

// hasRoomElsewhere reports whether a variant of a job that has yet to be served could start now.
func (p *pass) hasRoomElsewhere(j *Job) bool {
	return j.hasChoice() && slices.ContainsFunc(j.principal().variants(), func(other *Job) bool {
		r := p.request(other)
		return !r.done && !p.cluster.queueRefuses(other) && p.room.find(r, p.holdsAgainst(other)) != nil
	})
}

// finalPlan names the jobs themselves in place of their stand-ins. It ends the use of the pass.
func (p *pass) finalPlan() *Plan {
	plan := &p.plan
	if len(plan.Moves) == 0 {
		return plan
	}
	for _, t := range plan.Starts {
		t.Job = t.Job.principal()
	}
	for i, v := range plan.Victims {
		plan.Victims[i].For = v.For.principal()
	}
	for j, slots := range plan.Grants {
		if j.standsFor != nil {
			delete(plan.Grants, j)
			plan.Grants[j.standsFor] = slots
		}
	}
	plan.Again = true // What is held may differ once the jobs are in their queues.
	return plan
}

// examineVariants examines a job in each of its queues, and returns the exam of the one that is nearest to a start.
func (p *pass) examineVariants(j *Job, full bool) *exam {
	var best *exam
	var earliest int64
	for _, variant := range j.variants() {
		e := p.examineAlone(variant, full)
		start := e.outlookOfRoom()
		isHopeful := waitingHelps(e.blockers)
		if best == nil || isHopeful && (!waitingHelps(best.blockers) || start < earliest) {
			best = e
			earliest = start
		}
	}
	return best
}

// outlookOfRoom is when the running tasks will have left enough room for the job, if the exam is to find that out.
func (e *exam) outlookOfRoom() int64 {
	if !e.full || e.job.inPool() || len(e.blockers) == 0 {
		return never
	}
	future := e.forecast()
	future.await(e.cluster.request(e.job, e.now))
	return future.at
}
