package sched

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Remedy is some fixes that were tried together.
type Remedy struct {
	Fixes     []Fix
	Remaining []Blocker // none, if the job started
}

// maxRounds bounds how often a fix may bring to light another blocker.
const maxRounds = 5

// maxOtherQueues bounds the trials of one explanation.
const maxOtherQueues = 8

// remedies tries first what must be done, and then what would spare the wait.
func (t *trial) remedies(blockers []Blocker) (all []Remedy) {
	needed := t.try(blockers, nil)
	if len(needed.Fixes) > 0 {
		all = append(all, needed)
	}
	if len(needed.Fixes) == 1 && needed.Fixes[0].Kind == Release {
		return all // Whatever else might spare it a wait can be said once it is released.
	}
	offer := func(extra []Fix) bool {
		if len(extra) == 0 || slices.ContainsFunc(extra, Fix.ChangesJob) && t.job.live > 0 {
			return false
		}
		r := t.try(blockers, extra)
		isNew := !slices.ContainsFunc(all, func(old Remedy) bool { return slices.Equal(old.Fixes, r.Fixes) })
		if len(r.Remaining) == 0 && isNew {
			all = append(all, r)
		}
		return len(r.Remaining) == 0
	}
	if slices.ContainsFunc(needed.Remaining, func(b Blocker) bool { return b.Code == model.BeginTime || b.Code == model.DependencyPending }) {
		return all
	}
	if slices.ContainsFunc(needed.Fixes, func(f Fix) bool { return f.Kind == JoinNodes }) {
		offer(t.smallerGang())
	}
	if len(needed.Remaining) > 0 {
		offer(fixesOf(needed.Remaining, true))
		offer(t.smallerRequest(needed.Remaining))
	}
	if len(needed.Remaining) > 0 || slices.ContainsFunc(needed.Fixes, concernsQueue) {
		others := slices.DeleteFunc(slices.Clone(t.cluster.config.Queues), func(q model.Queue) bool {
			isClosedToIt := q.Hidden || q.State == model.QueueDown || q.PriorityCap() < t.job.Demand.Priority
			return q.Name == t.job.Demand.Queue || isClosedToIt || t.wouldCutShort(q)
		})
		for _, q := range others[:min(len(others), maxOtherQueues)] {
			move := Fix{Kind: MoveToQueue, Name: q.Name}
			if t.startsWith(move) && offer([]Fix{move}) {
				break
			}
		}
	}
	return all
}

// wouldCutShort reports whether a job that takes its time limit from its queue would get a lower one in another.
func (t *trial) wouldCutShort(q model.Queue) bool {
	if t.job.Demand.MaxRunDuration != 0 || q.MaxRunDuration == 0 {
		return false
	}
	limit := t.cluster.TimeLimit(&t.job)
	return limit == 0 || time.Duration(q.MaxRunDuration) < limit
}

func concernsQueue(f Fix) bool {
	return f.Kind == OpenQueue || f.Kind == RaiseQueueLimit || f.Kind == DropQueueRule || f.Kind == ShortenRun
}

func (t *trial) startsWith(f Fix) bool {
	changed := *t
	changed.apply([]Fix{f})
	changed.job.Held = false
	return len(changed.job.gates()) == 0 && changed.cluster.run(t.now, &changed.job).serves(&changed.job)
}

// try applies some fixes, then those of the blockers that waiting does not clear.
func (t *trial) try(blockers []Blocker, first []Fix) Remedy {
	changed := *t
	r := Remedy{Remaining: blockers}
	for round := range maxRounds {
		fixes := first
		if round > 0 || first == nil {
			fixes = newNodesFirst(fixesOf(r.Remaining, false))
		}
		if len(fixes) == 0 {
			break
		}
		changed.apply(fixes)
		for _, f := range fixes {
			if f.Kind != JoinNodes { // A later fix of the same thing replaces the earlier one.
				r.Fixes = slices.DeleteFunc(r.Fixes, func(old Fix) bool { return old.Kind == f.Kind && old.Name == f.Name && old.Key == f.Key })
			}
			r.Fixes = append(r.Fixes, f)
		}
		r.Remaining = changed.blockers()
	}
	return t.pruned(r)
}

// maxPruningWork bounds the trials that look for needless fixes, by the size of the cluster times their number.
const maxPruningWork = 4000

// pruned leaves out the fixes without which a remedy does as well. A fix that was chosen
// early may have been made needless, or undone, by a later one.
func (t *trial) pruned(r Remedy) Remedy {
	if !waitingHelps(r.Remaining) {
		return r
	}
	const fewestTrials = 2
	trials := max(maxPruningWork/max(t.cluster.size(), 1), fewestTrials)
	for i := 0; i < len(r.Fixes) && len(r.Fixes) > 1 && trials > 0; i++ {
		if kind := r.Fixes[i].Kind; kind == Release || kind == DropDependency { // Nothing else opens those gates.
			continue
		}
		trials--
		without := Remedy{Fixes: slices.Delete(slices.Clone(r.Fixes), i, i+1)}
		changed := *t
		changed.apply(without.Fixes)
		without.Remaining = changed.blockers()
		if len(without.Remaining) == 0 || len(r.Remaining) > 0 && waitingHelps(without.Remaining) {
			r = without
			i = -1 // Those before it may have been needed only for its sake.
		}
	}
	return r
}

func fixesOf(blockers []Blocker, optional bool) (fixes []Fix) {
	for _, b := range blockers {
		if optional || !b.WaitingHelps && !b.Optional {
			for _, f := range slices.Concat(b.Fixes, fixesOf(b.Causes, optional)) {
				if !slices.Contains(fixes, f) {
					fixes = append(fixes, f)
				}
			}
		}
	}
	return fixes
}

// newNodesFirst leaves out, if nodes must join, whatever would open the present
// nodes to the job. The next round shows whether any of that is still needed.
func newNodesFirst(fixes []Fix) []Fix {
	joins := slices.DeleteFunc(slices.Clone(fixes), func(f Fix) bool { return f.Kind != JoinNodes })
	if len(joins) == 0 {
		return fixes
	}
	others := slices.DeleteFunc(fixes, func(f Fix) bool {
		return !slices.Contains([]FixKind{Release, OpenQueue, RaiseQueueLimit, RaiseQuota, LowerRequest, ShortenRun, DropDependency}, f.Kind)
	})
	return append(others, slices.MaxFunc(joins, func(a, b Fix) int { return cmp.Compare(a.To, b.To) }))
}

// smallerRequest asks for no more than is free on one node, if that is at least
// a quarter of what the job wanted.
func (t *trial) smallerRequest(blockers []Blocker) (fixes []Fix) {
	for _, b := range blockers {
		_, isShortage := b.Detail.(Shortage)
		worthShrinking := b.Available > 0 && b.Available*4 >= b.Needed && b.Available < b.Needed
		if isShortage && worthShrinking {
			fixes = append(fixes, Fix{Kind: LowerRequest, Key: b.Resource, To: b.Available})
		}
	}
	return fixes
}

// smallerGang asks for the most whole CPUs at which the nodes have enough for all of a gang's tasks.
func (t *trial) smallerGang() []Fix {
	d := &t.job.Demand
	isTooMany := func(cpus int) bool {
		var slots int64
		perNode := t.cluster.request(&t.job, t.now).mostOnOneNode()
		for _, n := range t.cluster.nodes {
			slots += min(n.Info.CPUMilli/int64(1000*(cpus+1)), int64(cmp.Or(perNode, unbounded)))
		}
		return slots < int64(t.job.AtOnce())
	}
	most := int64(sort.Search(int(d.PerTask.CPUMilli/1000), isTooMany)) * 1000
	if t.job.AtOnce() == 1 || most == 0 || most == d.PerTask.CPUMilli {
		return nil
	}
	return []Fix{{Kind: LowerRequest, Key: model.ResourceCPU, To: most}}
}
