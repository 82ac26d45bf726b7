package sched

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// checkLimits finds the queue's limits and the quotas that refuse a request. The survey is
// nil for a pool's job, which has no own nodes.
func (e *exam) checkLimits(r *request, s *survey) {
	var reservedNow, reservedEver int
	needsOutside := true
	if s != nil {
		reservedNow, _ = s.split(s.toFix &^ busy)
		var outside int
		reservedEver, outside = s.split(s.toFix | busy)
		fitsOnlyOutside := s.toFix&busy == 0 && reservedNow < r.atOnce // Those nodes may be in another domain.
		needsOutside = outside > 0 || reservedEver < r.atOnce || fitsOnlyOutside
		afterPauses, _ := s.split(s.toFix | busy | paused)
		reservedEver = max(reservedEver, afterPauses)
	}
	charges := r.charges
	if r.chargesVary {
		charges = e.chargesOnClosest(s, s.toFix)
	}
	for _, ch := range charges {
		l := &e.cluster.config.limits[ch.limit]
		// How many tasks must fit under the limit for the job to start now, and in an idle cluster.
		now, ever := r.atOnce, r.atOnce
		if r.job.inPool() {
			ever = r.job.minSlots()
		}
		if ch.isQuota {
			now -= reservedNow
			ever -= reservedEver
		}
		spare := e.room.spare[ch.limit]
		if ch.skipped || ch.tasksIn(spare) >= now || ch.isQuota && !needsOutside {
			continue
		}
		mayFitOtherwise := s != nil || len(e.cluster.config.edges) > 0 // It may do so on other nodes, or at another time.
		b := Blocker{
			Code: model.QueueLimit, Resource: l.Name, Needed: ch.amount * int64(now), Available: max(spare, 0),
			WaitingHelps: ch.tasksIn(e.emptyRoom().spare[ch.limit]) >= ever || mayFitOtherwise && e.couldEverFit(r),
			Detail:       LimitReached{Limit: *l, Account: e.cluster.usageOf(l), Holders: e.limitHolders(ch.limit)},
		}
		b.WaitingHelps = b.WaitingHelps || s != nil && e.fitsAfterPauses(s)
		raise := Fix{Kind: RaiseQueueLimit, Name: l.Queue, Key: l.Name, To: l.Max - spare + b.Needed}
		if ch.isQuota {
			b.Code = model.QuotaExceeded
			b.Causes = e.nearMisses(l)
			raise = Fix{Kind: RaiseQuota, Name: l.Name, To: raise.To}
		}
		b.Fixes = []Fix{raise}
		e.blockers = append(e.blockers, b)
	}
}

// nearMisses are the idle reservations that hold a quota but are not for the job.
func (e *exam) nearMisses(l *Limit) (causes []Blocker) {
	for _, r := range e.cluster.config.reservations {
		if (scope{r.Project, r.Location}) != e.job.scope() || e.job.inPool() || r.miss(e.job) == "" || !r.isChargedAt(e.cluster.config.at) {
			continue
		}
		if b := e.notReservedFor(r); b.Nodes > 0 && e.room.layout.reserved.get(r.Name, l.Resource) > 0 {
			b.Optional = true
			causes = append(causes, b)
		}
	}
	return causes
}

func (e *exam) limitHolders(limit int) Holders {
	if !e.full {
		return Holders{}
	}
	held := map[*Job]int64{}
	count := func(j *Job, charges []charge, tasks int) {
		for _, ch := range charges {
			if ch.limit == limit {
				held[j] += ch.amount * int64(tasks)
			}
		}
	}
	var buffer [8]charge
	e.cluster.tasks.Scan(func(t *Task) bool {
		if !t.Job.inPool() {
			count(t.Job, e.cluster.config.chargesOf(t), 1)
		}
		return true
	})
	for _, j := range e.cluster.jobs {
		if j.granted > 0 {
			count(j, e.cluster.config.charges(j, buffer[:0]), j.granted)
		}
	}
	return topHolders(held)
}

// mostNamed bounds the lists within one blocker, so that it fits a screen.
const mostNamed = 3

func topHolders(held map[*Job]int64) Holders {
	type holding struct {
		job    *Job
		amount int64
	}
	var top []holding // Sorting all of them would take longer than the rest of an explanation.
	for j, amount := range held {
		at, _ := slices.BinarySearchFunc(top, holding{j, amount}, func(a, b holding) int {
			return cmp.Or(cmp.Compare(b.amount, a.amount), cmp.Compare(a.job.Number, b.job.Number))
		})
		top = slices.Insert(top, at, holding{j, amount})[:min(len(top)+1, mostNamed)]
	}
	holders := Holders{Jobs: len(held)}
	for _, h := range top {
		isStopping := h.job.stoppingTasks > 0 && h.job.stoppingTasks == h.job.live
		holders.Top = append(holders.Top, Holder{Job: h.job.Name, Number: h.job.Number, Amount: h.amount, Stopping: isStopping})
	}
	return holders
}
