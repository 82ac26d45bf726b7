package sched

import (
	"cmp"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// closedOff finds the timed reservations that keep the job off the closest nodes, the earliest first.
func (e *exam) closedOff(s *survey, closest []int) (found []Blocker) {
	var closing []*reservation
	for _, node := range closest {
		for _, r := range s.layout.calendar[node] {
			isInTheWay := r.closes(e.job, s.start, s.deadline) || r == s.awaitedOn(node)
			if isInTheWay && !slices.Contains(closing, r) {
				closing = append(closing, r)
			}
		}
	}
	slices.SortStableFunc(closing, func(a, b *reservation) int { return cmp.Compare(a.start, b.start) })
	for i, r := range closing {
		// A job without a time limit runs into all that are to come. The first few say enough.
		if i < mostNamed || r.end == never {
			found = append(found, e.window(s, r, i == 0))
		}
	}
	return found
}

// window is the blocker for one timed reservation.
func (e *exam) window(s *survey, r *reservation, isFirst bool) Blocker {
	detail := Window{Name: r.Name, Start: r.StartTime, End: r.EndTime, Maintenance: r.Maintenance, IsAwaited: r.miss(e.job) == "", TimeLimit: e.cluster.TimeLimit(e.job)}
	b := Blocker{Code: model.ReservationUnavailable, WaitingHelps: true, Detail: detail}
	b.Nodes = s.countNodes(func(n *Node) bool { return r.nodes[n.Name] })
	if r.Maintenance {
		b.Code = model.Maintenance
	}
	switch shorter := e.limitToEndBy(r.start); {
	case detail.IsAwaited:
	case r.end == never:
		b.WaitingHelps = false
		b.Fixes = []Fix{{Kind: RemoveReservation, Name: r.Name}}
		if isFirst && shorter > 0 {
			b.Fixes = []Fix{{Kind: ShortenRun, To: int64(shorter)}}
		}
	case isFirst && shorter > 0:
		b.Fixes = []Fix{{Kind: ShortenRun, To: int64(shorter)}}
	}
	return b
}

// limitToEndBy is a time limit in whole minutes with which the job would end before some time, even if
// it takes a moment to change the job. It is not positive if there is none.
func (e *exam) limitToEndBy(at int64) time.Duration {
	const timeToAct = 30 * time.Second
	grace := model.GracePeriod(e.job.Demand.GracePeriod, "")
	return (time.Duration(at-nanos(e.now)) - grace - timeToAct).Truncate(time.Minute)
}

// checkChance finds that a request is kept off its nodes by reservations at all times, though each of them passes.
func (e *exam) checkChance(r *request, s *survey, found []Blocker) {
	if s.toFix&closed == 0 || s.toFix&paused != 0 || !waitingHelps(found) || e.couldEverFit(r) {
		return
	}
	for i, b := range found {
		if w, isWindow := b.Detail.(Window); isWindow {
			found[i].WaitingHelps = false
			found[i].Fixes = []Fix{{Kind: RemoveReservation, Name: w.Name}}
			if e.job.namesReservation() {
				found[i].Fixes = []Fix{{Kind: UseReservation}}
			}
		}
	}
}
