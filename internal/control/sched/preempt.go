package sched

import (
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// maxClaims bounds the slots that one pass clears, though it never splits a
// gang. The end of each victim brings another pass.
const maxClaims = 64

// preempt makes room for a refused request by stopping tasks of lower priority, and holds that
// room. It counts first on the tasks that are stopping anyway. It reports whether it found any room.
func (p *pass) preempt(r *request) bool {
	c := p.cluster
	priority := r.job.Demand.Priority
	if r.job.inPool() || !c.config.queue(r.job).Preemption || c.departures < r.job.preemptsFrom {
		return false
	}
	p.mayPreempt = p.mayPreempt || priority > 0
	hasVictims := slices.ContainsFunc(c.preemptible[:priority], func(n int) bool { return n > 0 })
	if len(p.claims) >= maxClaims || !hasVictims || !p.clearedBelow(priority).fits(r) {
		return false
	}
	p.holdForRefused()
	if p.hasRoomElsewhere(r.job) {
		return false
	}

	r = r.clone()
	later := slices.DeleteFunc(slices.Clone(p.holdsAgainst(r.job)), func(h *hold) bool { return h.preempts })
	after := p.roomAfterVictims()
	var nodes []int
	for r.wants > 0 && len(p.claims) < maxClaims {
		counted := after.tally(r, later) // Count anew, since its first tasks may have pinned it to a domain.
		if !counted.fits() {
			victims := fewestVictims(counted, p.candidatesBelow(priority))
			if len(victims) == 0 {
				break
			}
			p.stop(victims, r.job)
		}
		for _, node := range counted.choose() {
			claim := newTask(r.job, r.layout.nodes[node], r.deadline)
			counted.give(claim, -1)
			for _, h := range later {
				h.take(claim, after)
			}
			p.claims = append(p.claims, claim)
			nodes = append(nodes, node)
		}
		r.advance(r.atOnce)
	}
	if nodes != nil {
		p.holdCleared(r, nodes, after)
	}
	return nodes != nil
}

// stop adds victims to the plan.
func (p *pass) stop(victims []*victimGroup, forJob *Job) {
	p.choose(forJob)
	for _, u := range victims {
		for _, t := range u.tasks {
			p.plan.Victims = append(p.plan.Victims, Victim{t, forJob})
		}
		if j := u.tasks[0].Job; j.Demand.Gang > 1 && !j.inGangs() { // No more of its tasks may join it.
			r := p.request(j)
			r.done = true
			r.refusedAlone = true
		}
	}
}

// holdCleared holds the room that victims are leaving, so that no other job takes it.
func (p *pass) holdCleared(r *request, nodes []int, after *room) {
	var own *hold
	for _, h := range p.holds {
		if h.preempts {
			h.setLeftover(after)
			if h.job.class == r.job.class {
				own = h
			}
		}
	}
	if own == nil {
		own = newHold(r, p.now.UnixNano(), onNodes)
		own.preempts = true
		p.holds = append(p.holds, own)
	}
	own.cover(r, nodes, after)
}

// leavesSoon reports whether a task frees its room on a node no later than a new victim might.
// One that was cancelled can have a much longer grace period.
func (p *pass) leavesSoon(t *Task) bool {
	return t.stopping && !t.Job.inPool() && t.deadline <= p.now.Add(model.MaxPreemptionGracePeriod).UnixNano()
}

// roomAfterVictims is what will be free once the tasks that leave soon have done so, and the claims are taken.
func (p *pass) roomAfterVictims() *room {
	m := p.room.clone()
	for t := range p.cluster.stopping {
		if p.leavesSoon(t) {
			m.give(t, 1)
		}
	}
	for _, v := range p.plan.Victims {
		m.give(v.Task, 1)
	}
	for _, claim := range p.claims {
		m.give(claim, -1)
	}
	return m
}

func (c *Cluster) mayStop(t *Task, priority int) bool {
	return t.Job.Demand.Priority < priority && !t.Job.inPool() && c.config.queue(t.Job).Preemption
}

func (p *pass) clearedBelow(priority int) *room {
	if p.cleared[priority] == nil {
		m := p.room.clone()
		p.cluster.tasks.Scan(func(t *Task) bool {
			if p.leavesSoon(t) || !t.stopping && p.cluster.mayStop(t, priority) {
				m.give(t, 1)
			}
			return true
		})
		if p.cleared == nil {
			p.cleared = map[int]*room{}
		}
		p.cleared[priority] = m
	}
	return p.cleared[priority]
}
