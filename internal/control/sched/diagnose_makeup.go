package sched

import (
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// checkMakeup is checkNodes for a request that may have a makeup. It looks at the request as a whole
// and at each of its quorums alone, and reports the one that is in most trouble.
func (e *exam) checkMakeup(r *request) (s *survey, found []Blocker) {
	r = e.closestChoice(r)
	s, found = e.checkNodes(r)
	for _, q := range r.quorums {
		if !waitingHelps(found) {
			break
		}
		part := r.keptTo(q.nodeSet)
		part.atOnce = q.count
		part.onePerNode = true
		_, causes := e.checkNodes(part)
		if len(causes) > 0 && (len(found) == 0 || !waitingHelps(causes)) {
			found = []Blocker{q.blocker(causes)}
		}
	}
	return s, found
}

func (q quorum) blocker(found []Blocker) Blocker {
	var causes []Blocker
	for _, b := range found {
		if b.Code == model.GangUnschedulable {
			causes = append(causes, b.Causes...)
		} else {
			causes = append(causes, b)
		}
	}
	b := Blocker{Code: model.GangUnschedulable, WaitingHelps: waitingHelps(causes), Detail: Quorum{q.Rule, q.count}, Causes: causes}
	if slices.ContainsFunc(causes, func(cause Blocker) bool { return cause.Code == model.NeverFits }) {
		b.Fixes = []Fix{q.fix()} // New nodes would not be in the set.
	}
	return b
}

// closestChoice keeps a request to the one of its choices that needs the least fixing.
func (e *exam) closestChoice(r *request) *request {
	closest := r
	var least flaws
	for i, set := range r.choices {
		s := newSurvey(r.keptTo(set), e.room)
		s.narrow()
		if i == 0 || s.toFix < least {
			closest = s.request
			least = s.toFix
		}
	}
	return closest
}

// keptTo is the request with one more rule for each node. Only a survey can use it.
func (r *request) keptTo(set nodeSet) *request {
	f := *r.fit
	f.flaws = slices.Clone(f.flaws)
	f.nodes = set.filter(f.nodes)
	f.filters = append(slices.Clip(f.filters), set)
	for node, has := range set.has {
		if !has {
			f.flaws[node] |= unselected
		}
	}
	kept := r.clone()
	kept.fit = &f
	kept.choices = nil
	return kept
}

// checkCombination finds that an intricate request's rules and limits rule it out together, though
// none of them does alone. The blockers are those that were found for each alone.
func (e *exam) checkCombination(r *request, s *survey, found []Blocker) {
	mayFit := e.couldEverFit(r) || s.toFix&paused != 0
	if len(found) > 0 && (mayFit || !waitingHelps(found)) {
		return
	}
	b := Blocker{Code: model.GangUnschedulable, WaitingHelps: mayFit, Detail: Combination{}}
	for _, q := range r.quorums {
		b.Fixes = append(b.Fixes, q.fix())
	}
	if len(r.choices) > 0 {
		b.Fixes = append(b.Fixes, Fix{Kind: DropConstraint})
	}
	if r.chargesVary {
		b.Fixes = append(b.Fixes, Fix{Kind: DropExclusive})
	}
	e.blockers = append(e.blockers, b)
}
