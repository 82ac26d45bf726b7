package sched_test

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

func (s *simulation) checkPlan(plan *sched.Plan) {
	before := s.oracle()
	after := s.checkCommitments(plan)
	s.checkGangs(plan, before)
	s.checkVictims(plan, after)
	s.checkBackfill(plan, before, after)
	for _, t := range plan.Starts {
		if found := s.Explain(t.Job, s.now).Blockers; len(found) > 0 && t.Job.Demand.Pool == "" {
			s.fail(t.Job, "starts, yet has the blockers %s", outline(found))
		}
	}
}

// checkCommitments finds any node, device, queue or quota that is overcommitted.
// It takes the jobs that skip quotas last, as they may pass them.
func (s *simulation) checkCommitments(plan *sched.Plan) oracle {
	b := s.oracle()
	for _, skipping := range []bool{false, true} {
		for _, j := range s.jobs {
			if slots := plan.Grants[j]; slots > 0 && j.Demand.SkipQuota == skipping {
				if rule := b.limitRefuses(j, nil, slots); rule != "" || b.asks(j) == 0 || slots < b.asks(j) {
					s.fail(j, "is granted %d slots of %d, against %q", slots, b.asks(j), rule)
				}
				b.grants[j] += slots
				s.seen["a grant"]++
			}
		}
		for _, t := range plan.Starts {
			j := t.Job
			if j.Demand.SkipQuota != skipping {
				continue
			}
			rule, live := b.nodeRefuses(j, t.Node), b.count(func(r *run) bool { return r.Job == j })
			switch {
			case rule != "":
			case live >= min(j.Demand.Parallelism, j.Pending+len(s.runsOf(j))):
				rule = "its number of tasks"
			case j.Demand.Pool == "":
				rule = b.limitRefuses(j, t.Node, 1)
			case live >= b.grants[j]:
				rule = "its grant"
			}
			if rule != "" {
				s.fail(j, "starts on %s against %s", t.Node.Name, rule)
			}
			b = b.with(j, t.Node)
		}
	}
	return b
}

func (s *simulation) checkGangs(plan *sched.Plan, before oracle) {
	for _, j := range s.jobs {
		var nodes []*sched.Node
		for _, t := range plan.Starts {
			if t.Job == j {
				nodes = append(nodes, t.Node)
			}
		}
		starts := len(nodes)
		if starts == 0 {
			continue
		}
		if j.Demand.Exclusive {
			s.seen["an exclusive job"]++
		}
		if size := j.Demand.GangSize; size > 0 {
			for gang := range slices.Chunk(nodes, size) {
				s.seen["one of several gangs"]++
				if len(gang) < size || !isGang(&j.Demand, gang) {
					s.fail(j, "starts a broken gang in %s", describe(plan))
				}
			}
			continue
		}
		staying := before.count(func(r *run) bool { return r.Job == j && r.victimFor == nil && victimFor(plan, r) == nil })
		if j.Demand.Pool == "" && before.asks(j) == 0 || isGated(j) {
			s.fail(j, "starts, though it may not")
		}
		if j.Demand.Gang > 1 && staying == 0 {
			s.seen["a gang"]++
			if starts < min(j.Demand.Gang, j.Pending+len(s.runsOf(j))) {
				s.fail(j, "starts only %d tasks of its gang", starts)
			}
			if !isGang(&j.Demand, nodes) {
				s.fail(j, "starts on the wrong nodes in %s", describe(plan))
			}
		}
	}
}

func victimFor(plan *sched.Plan, r *run) *sched.Job {
	if v := find(plan.Victims, func(v sched.Victim) bool { return v.Task == r.Task }); v != nil {
		return v.For
	}
	return r.victimFor
}

func (s *simulation) checkVictims(plan *sched.Plan, after oracle) {
	for _, v := range plan.Victims {
		s.seen["a victim"]++
		victim := v.Task.Job
		if victim.Demand.Priority >= v.For.Demand.Priority || !s.queue(victim.Demand.Queue).Preemption || !s.queue(v.For.Demand.Queue).Preemption {
			s.fail(victim, "may not be stopped for %s", v.For.Name.ID)
		}
		gang := (*find(s.running, func(r *run) bool { return r.Task == v.Task })).gang
		if victim.Demand.Gang > 1 && after.count(func(r *run) bool { return r.Job == victim && r.gang == gang && victimFor(plan, r) == nil }) > 0 {
			s.fail(victim, "is stopped in part")
		}
		cleared := after.without(func(r *run) bool { return victimFor(plan, r) != nil })
		if !skipsAQuota(plan) && !cleared.fits(v.For, max(1, after.asks(v.For))) {
			s.fail(victim, "is stopped in vain for %s", v.For.Name.ID)
		}
	}
}

// skipsAQuota reports whether a job may have taken quota that was held for another.
func skipsAQuota(plan *sched.Plan) bool {
	for j := range plan.Grants {
		if j.Demand.SkipQuota {
			return true
		}
	}
	return slices.ContainsFunc(plan.Starts, func(t *sched.Task) bool { return t.Job.Demand.SkipQuota })
}

// checkBackfill holds a pass to its own promises, and to one that it cannot
// choose: the waiting job of the highest priority can start no later than before.
func (s *simulation) checkBackfill(plan *sched.Plan, before, after oracle) {
	if len(plan.Starts)+len(plan.Grants) == 0 || skipsAQuota(plan) {
		return
	}
	after = after.without(func(r *run) bool { return victimFor(plan, r) != nil })
	for j, by := range s.Promises(s.now) {
		s.seen["a promise"]++
		if !after.fitsBy(j, max(1, after.asks(j)), by) && !s.mayRechargeQuotas(by) {
			s.fail(j, "no longer fits by %v, after %s", by.Sub(epoch), describe(plan))
		}
	}
	asking := slices.DeleteFunc(slices.Clone(s.jobs), func(j *sched.Job) bool { return before.asks(j) == 0 })
	slices.SortFunc(asking, func(a, b *sched.Job) int { return b.Demand.Priority - a.Demand.Priority })
	if len(asking) < 2 || asking[0].Demand.Priority == asking[1].Demand.Priority {
		return
	}
	first := asking[0]
	if first.Demand.Pool != "" || slices.ContainsFunc(plan.Starts, func(t *sched.Task) bool { return t.Job == first }) {
		return
	}
	for _, r := range s.running {
		if by := r.began.Add(r.limit); r.limit > 0 && before.fitsBy(first, before.asks(first), by) {
			s.seen["the first in line"]++
			if !after.fitsBy(first, before.asks(first), by) && !s.mayRechargeQuotas(by) {
				s.fail(first, "is delayed past %v by %s", by.Sub(epoch), describe(plan))
			}
		}
	}
}

// mayRechargeQuotas reports whether running tasks may begin to count against a quota by some time, as
// they do when their reservation ends. A forecast leaves that out.
func (s *simulation) mayRechargeQuotas(by time.Time) bool {
	return len(s.world.config.Quotas) > 0 && slices.ContainsFunc(s.world.config.Reservations, func(r model.Reservation) bool {
		return !r.Maintenance && r.EndTime.After(s.now) && !r.EndTime.After(by)
	})
}

func isPriority(b sched.Blocker) bool { return b.Code == model.Priority }

func hasEnough(b sched.Blocker) bool {
	contradicts := !b.Optional && b.Code != model.DeviceUnhealthy && b.Needed > 0 && b.Available >= b.Needed
	return contradicts || slices.ContainsFunc(b.Causes, hasEnough)
}

func waitingHelps(blockers []sched.Blocker) bool {
	return !slices.ContainsFunc(blockers, func(b sched.Blocker) bool { return !b.WaitingHelps })
}

func (s *simulation) review() {
	for s.ReviewDue() {
		for _, v := range s.Review(s.now, 5) {
			s.recorded[v.Job] = v.Blockers
		}
	}
}

// checkExplanations runs once the scheduler has nothing left to do.
func (s *simulation) checkExplanations() {
	if plan := s.Decide(s.now); len(plan.Starts)+len(plan.Grants)+len(plan.Victims) > 0 {
		s.fail(nil, "a pass that nothing called for would do %s", describe(plan))
	}
	s.review()
	b := s.oracle()
	for _, j := range s.jobs {
		asks := b.asks(j)
		if j.Pending == 0 || j.Demand.Pool != "" && asks == 0 || s.chance(50) { // The provisioner explains a wait for machines.
			continue
		}
		diagnosis := s.Explain(j, s.now)
		found := diagnosis.Blockers
		if len(found) == 0 || len(s.recorded[j]) == 0 {
			s.fail(j, "waits with the blockers %q, and %q on record", outline(found), outline(s.recorded[j]))
		}
		if slices.ContainsFunc(found, hasEnough) {
			s.fail(j, "has what it needs, by the figures of %s", outline(found))
		}
		if asks == 0 {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(found), isPriority)
		switch fits := b.fits(j, asks); {
		case fits && (len(own) > 0 || !found[0].Detail.(sched.Behind).HeldFor):
			s.fail(j, "could start, yet has the blockers %s", outline(found))
		case fits:
			s.seen["held room"]++
		case len(own) == 0:
			s.fail(j, "does not fit, and nothing says why")
		}
		if !slices.EqualFunc(own, slices.DeleteFunc(slices.Clone(s.recorded[j]), isPriority), func(a, b sched.Blocker) bool { return a.Code == b.Code }) {
			s.fail(j, "has the blockers %s, and %s on record", outline(found), outline(s.recorded[j]))
		}
		if len(s.runsOf(j)) > 0 || j.Granted() > 0 {
			continue
		}
		if slices.ContainsFunc(found, func(b sched.Blocker) bool { return b.Code == model.Maintenance }) {
			s.seen["a window"]++
		}
		if could := s.couldRunAloneSomeTime(j); waitingHelps(found) != could {
			s.fail(j, "could run alone: %t, yet has the blockers %s", could, outline(found))
		}
		if !waitingHelps(found) && (len(diagnosis.Remedies) == 0 || !waitingHelps(diagnosis.Remedies[0].Remaining)) {
			s.fail(j, "is stuck, and has no way out in %+v", diagnosis.Remedies)
		}
	}
}

func (s *simulation) followARemedy() {
	for _, i := range s.Perm(len(s.jobs)) {
		j := s.jobs[i]
		remedies := slices.DeleteFunc(s.Explain(j, s.now).Remedies, func(r sched.Remedy) bool { return len(r.Remaining) > 0 })
		if len(remedies) == 0 {
			continue
		}
		remedy := pick(s.dice, remedies...)
		j = s.follow(j, remedy)
		pending, granted := j.Pending, j.Granted()
		asksMachines := j.Demand.Pool != "" && s.oracle().asks(j) == 0
		s.schedule()
		s.seen["a remedy"]++
		if j.Pending == pending && j.Granted() == granted && !asksMachines {
			s.fail(j, "still waits after %+v", remedy.Fixes)
		}
		return
	}
}
