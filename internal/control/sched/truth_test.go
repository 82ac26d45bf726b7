package sched_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

var scenes = flag.Int("scenes", 30, "how many random scenes to explain")

// explainScenes holds the diagnosis of each waiting job of many scenes to a check. The checks
// ask the oracle, or let the scene play on, and share no code with the diagnosis.
func explainScenes(t *testing.T, check func(scene, *sched.Job, sched.Diagnosis), expected ...string) {
	forSeeds(t, *scenes, func(t *testing.T, seed int, seen map[string]int) {
		s := newScene(t, seed, seen, extras{})
		for _, j := range s.jobs {
			if j.Pending > 0 {
				check(s, j, s.Explain(j, s.now))
			}
		}
	}, expected...)
}

func needsSomeone(j *sched.Job) bool { return j.Held || len(j.Awaits) > 0 }

func TestTheEstimateIsMet(t *testing.T) {
	explainScenes(t, func(s scene, j *sched.Job, d sched.Diagnosis) {
		fresh, subject := s.again(j)
		start := fresh.startOf(subject)
		switch e := d.Estimate; {
		case !e.Start.IsZero():
			s.seen["a time"]++
			if !start.Equal(e.Start) {
				s.fail(j, "starts at %v, and not at %v", start.Sub(epoch), e.Start.Sub(epoch))
			}
		case e.Unlimited != nil:
			s.seen["no time limit"]++
			other := *find(s.jobs, func(other *sched.Job) bool { return other.Name == e.Unlimited.Job })
			if !start.Equal(endOfTime) || s.TimeLimit(other) != 0 {
				s.fail(j, "starts at %v, yet is to depend on %s", start.Sub(epoch), other.Name.ID)
			}
		case !start.Equal(endOfTime) && s.oracle().asks(j) > 0:
			s.fail(j, "starts at %v, yet has no estimate", start.Sub(epoch))
		}
	}, "a time", "no time limit")
}

func TestWaitingHelpsIfTheJobStartsAtLast(t *testing.T) {
	explainScenes(t, func(s scene, j *sched.Job, d sched.Diagnosis) {
		if len(j.Awaits) > 0 {
			return
		}
		fresh, subject := s.again(j)
		starts := fresh.startsAtLast(subject)
		if starts != waitingHelps(d.Blockers) {
			s.fail(j, "starts at last: %t, yet has the blockers %s", starts, outline(d.Blockers))
		}
		s.seen[fmt.Sprint("helps: ", starts)]++
	}, "helps: true", "helps: false")
}

func TestTheJobsAheadDelayTheJob(t *testing.T) {
	explainScenes(t, func(s scene, j *sched.Job, d sched.Diagnosis) {
		if needsSomeone(j) || !waitingHelps(d.Blockers) || !j.Early && s.oracle().asks(j) == 0 {
			return
		}
		var behind sched.Behind
		if b := find(d.Blockers, isPriority); b != nil {
			behind = b.Detail.(sched.Behind)
		}
		start, alone := s.startAmong(j, s.jobs), s.startAmong(j, nil)
		if behind.Jobs == 0 && start.After(alone) {
			s.fail(j, "is delayed from %v to %v, yet no job is ahead", alone.Sub(epoch), start.Sub(epoch))
		}
		if behind.Jobs > 0 && !behind.HeldFor && !start.Equal(endOfTime) && !start.After(alone) {
			s.fail(j, "starts no later than it would alone, yet %d jobs are ahead", behind.Jobs)
		}
		for _, rival := range behind.First {
			other := s.numbered(rival.Number)
			switch {
			case start.Equal(endOfTime): // Who delays it depends on which task happens to end first.
				s.seen["a rival"]++
				if !s.wantTheSame(j, other) {
					s.fail(j, "does not compete with %s", other.Name.ID)
				}
			case s.delays(other, j):
				s.seen["a delay"]++
			case s.standsInTheWay(other, j): // Withdrawing it would not help, since a third job takes its place.
				s.seen["one of several delays"]++
			default:
				s.fail(j, "is not delayed by %s", other.Name.ID)
			}
		}
	}, "a rival", "a delay")
}

// delays reports whether a job starts later for another's sake, by itself or together with a few of the rest.
func (s scene) delays(other, j *sched.Job) bool {
	rest := slices.DeleteFunc(slices.Clone(s.jobs), func(third *sched.Job) bool { return third == j || third == other || needsSomeone(third) })
	delaysWith := func(some ...*sched.Job) bool {
		return s.startAmong(j, append(some, other)).After(s.startAmong(j, some))
	}
	if delaysWith() || delaysWith(rest...) {
		return true
	}
	for i, third := range rest {
		if delaysWith(third) || delaysWith(slices.Clone(rest[:i])...) || delaysWith(slices.Clone(rest[i:])...) || delaysWith(slices.Delete(slices.Clone(rest), i, i+1)...) {
			return true
		}
	}
	return false
}

// standsInTheWay reports whether a time comes at which a job cannot start for what another has
// taken since, or at which the room is there but the other waits for it too.
func (s scene) standsInTheWay(other, j *sched.Job) bool {
	fresh, subject := s.again(j)
	rival := fresh.numbered(other.Number)
	old := slices.Clone(fresh.running)
	for before := fresh.starts[subject]; fresh.starts[subject] == before; fresh.passTime(fresh.nextEvent()) {
		now := fresh.oracle()
		cleared := now.without(func(r *run) bool { return fresh.mayPreempt(subject, r.Job) || r.victimFor != nil })
		for _, b := range []oracle{now, cleared} {
			asks := now.asks(subject)
			isHeldBack := b.fits(subject, asks) && rival.Pending > 0 && s.wantTheSame(j, other)
			if asks > 0 && (isHeldBack || b.isDecisive(rival, subject, asks, old)) {
				return true
			}
		}
	}
	return false
}

func (w *world) mayPreempt(j, victim *sched.Job) bool {
	return victim.Demand.Priority < j.Demand.Priority && w.queue(j.Demand.Queue).Preemption && w.queue(victim.Demand.Queue).Preemption
}

// isDecisive reports whether a job fits without a rival's new tasks but not with them, beside those of some other jobs.
func (b oracle) isDecisive(rival, j *sched.Job, asks int, old []*run) bool {
	isNew := func(r *run) bool { return !slices.Contains(old, r) }
	var others []*sched.Job
	for _, r := range b.tasks {
		if isNew(r) && r.Job != rival && !slices.Contains(others, r.Job) {
			others = append(others, r.Job)
		}
	}
	for set := range 1 << len(others) {
		with := b.without(func(r *run) bool { return isNew(r) && r.Job != rival && set&(1<<slices.Index(others, r.Job)) == 0 })
		without := with.without(func(r *run) bool { return isNew(r) && r.Job == rival })
		if without.fits(j, asks) && !with.fits(j, asks) {
			return true
		}
	}
	return false
}

// wantTheSame reports whether two jobs can run on one node, or count against one limit.
func (s scene) wantTheSame(a, b *sched.Job) bool {
	sharesQueue := a.Demand.Queue == b.Demand.Queue && len(s.queue(a.Demand.Queue).Limits) > 0
	sharesQuota := a.Name.Project == b.Name.Project && slices.ContainsFunc(s.world.config.Quotas, func(q model.Quota) bool { return q.Project == a.Name.Project })
	sharesNode := slices.ContainsFunc(s.nodes, func(n *sched.Node) bool { return s.suits(a, n) && s.suits(b, n) })
	return sharesQueue || sharesQuota || sharesNode
}

// suits reports whether a node would take a job's task once it is empty and any pause is over.
func (s scene) suits(j *sched.Job, n *sched.Node) bool {
	resumed := *n
	if n.Paused {
		resumed.State = model.NodeReady
	}
	return s.emptyOracle().nodeRefuses(j, &resumed) == ""
}

// shortages lists the blockers that the end of tasks clears, those within a gang's included.
func shortages(blockers []sched.Blocker) (found []sched.Blocker) {
	for _, b := range blockers {
		if b.Code == model.GangUnschedulable {
			found = append(found, shortages(b.Causes)...)
		} else if !isPriority(b) {
			found = append(found, b)
		}
	}
	return found
}

// ruleOf is the oracle's name for what a blocker is about, or "" if it is no shortage.
func ruleOf(b sched.Blocker) string {
	switch d := b.Detail.(type) {
	case sched.Shortage, sched.Exclusion:
		return b.Resource
	case sched.PerNodeCap:
		return rulePerNode
	case sched.LimitReached:
		if d.Limit.Quota != nil {
			return ruleQuota + d.Limit.Name
		}
		return ruleQueue + d.Limit.Name
	}
	return ""
}

func TestTheNamedShortagesBind(t *testing.T) {
	explainScenes(t, func(s scene, j *sched.Job, d sched.Diagnosis) {
		var rules []string
		for _, b := range shortages(d.Blockers) {
			rules = append(rules, ruleOf(b))
		}
		asks := s.oracle().asks(j)
		if asks == 0 || !waitingHelps(d.Blockers) || slices.Contains(rules, "") {
			return
		}
		if !s.oracle().lifting(rules...).fits(j, asks) {
			s.fail(j, "is short of more than %q", rules)
		}
		for i, b := range shortages(d.Blockers) {
			s.seen[string(b.Code)]++
			if s.oracle().lifting(slices.Delete(slices.Clone(rules), i, i+1)...).fits(j, asks) {
				s.fail(j, "is not bound by %q among %q", rules[i], rules)
			}
			s.checkHolders(j, b)
		}
	}, string(model.InsufficientResources), string(model.QueueLimit), string(model.QuotaExceeded), "a holder")
}

// checkHolders wants each holder to have, of what the job lacks, the amount that is said and no less.
func (s scene) checkHolders(j *sched.Job, b sched.Blocker) {
	var holders sched.Holders
	var resource string
	var isOfUse func(*run) bool
	switch d := b.Detail.(type) {
	case sched.Shortage:
		holders = d.Holders
		resource = b.Resource
		isOfUse = func(r *run) bool { return s.suits(j, r.Node) }
	case sched.LimitReached:
		holders = d.Holders
		resource = d.Limit.Resource
		isOfUse = func(r *run) bool {
			if d.Limit.Quota == nil {
				return r.Job.Demand.Queue == j.Demand.Queue
			}
			return r.Job.Name.Project == j.Name.Project && s.oracle().reservationOf(r.Node) == nil
		}
	default:
		return
	}
	if _, isShortage := b.Detail.(sched.Shortage); isShortage && len(holders.Top) == 0 {
		s.fail(j, "is short of %s, which nobody holds", resource)
	}
	for _, holder := range holders.Top {
		s.seen["a holder"]++
		counts := func(r *run) bool { return r.Job.Number == holder.Number && isOfUse(r) }
		held := s.oracle().sum(resource, counts)
		if resource == "tasks" {
			held = int64(s.oracle().count(counts))
		}
		if holder.Amount <= 0 || holder.Amount > held {
			s.fail(j, "could use %d of the %s that %s holds, and not %d", held, resource, holder.Job.ID, holder.Amount)
		}
	}
}

// A step that a later one undoes has no effect, so it shows as one that is not needed.
func TestEachStepOfARemedyIsNeeded(t *testing.T) {
	explainScenes(t, func(s scene, j *sched.Job, d sched.Diagnosis) {
		for _, remedy := range d.Remedies {
			if slices.ContainsFunc(j.Awaits, func(a sched.Await) bool { return a.Result == "" }) {
				continue // Nothing in a scene meets a dependency.
			}
			works := func(fixes []sched.Fix) bool {
				fresh, subject := s.again(j)
				subject = fresh.follow(subject, sched.Remedy{Fixes: fixes})
				if len(remedy.Remaining) > 0 {
					return fresh.startsAtLast(subject)
				}
				return fresh.startOf(subject).Equal(s.now)
			}
			if !works(remedy.Fixes) {
				s.fail(j, "still waits after %+v", remedy.Fixes)
			}
			for i, f := range remedy.Fixes {
				if works(slices.Delete(slices.Clone(remedy.Fixes), i, i+1)) {
					s.fail(j, "does not need %+v of %+v, which leaves %s", f, remedy.Fixes, outline(remedy.Remaining))
				}
			}
			if len(remedy.Fixes) > 1 {
				s.seen["several steps"]++
			}
		}
	}, "several steps")
}

// checkEstimates lets scenes with some extras play on, to see that each job starts at its estimated time.
func checkEstimates(t *testing.T, with extras) {
	forSeeds(t, *scenes, func(t *testing.T, seed int, seen map[string]int) {
		s := newScene(t, seed, seen, with)
		for _, j := range s.jobs {
			if estimate := s.Explain(j, s.now).Estimate.Start; !estimate.IsZero() {
				seen["a time"]++
				fresh, subject := s.again(j)
				equal(t, j.Name.ID+"'s start", fresh.startOf(subject), estimate)
			}
		}
	}, "a time")
}
