package view

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/openapi/client"
)

// fixesAndRemedies says what to do. A blocker's own fix is shown only if no remedy deals with that blocker.
func (p *whyPage) fixesAndRemedies() {
	hasFix := false
	for _, b := range p.why.Blockers {
		if !p.isFull && p.needsOwnFix(b) && !p.said[b.Fix] {
			p.said[b.Fix] = true
			p.advice(0, fixLead(b.ClearedBy), b.Fix)
			hasFix = true
		}
	}
	for i, remedy := range first(p.why.Remedies, p.remedies, &p.left.remedies) {
		switch {
		case i > 0 && p.why.Remedies[i-1].Starts == remedy.Starts, i == 0 && hasFix && len(p.why.Blockers) == 1:
			p.remedy("Or", remedy)
		case remedy.ThenWaits:
			p.remedy("To let it go on", remedy)
		case !remedy.Starts:
			p.remedy("To get closer", remedy)
		case p.waitingHelps() || i > 0:
			p.remedy("To start it now", remedy)
		default:
			p.remedy("To start it", remedy)
		}
	}
}

func fixLead(by client.Actor) string {
	if by == client.ActorAdmin {
		return "Fix, for an admin: "
	}
	return "Fix: "
}

// needsOwnFix is true of the blockers that remedies cannot try on a copy of the cluster, or not in the simplest way.
func (p *whyPage) needsOwnFix(b client.Blocker) bool {
	if b.WaitingHelps || b.Fix == "" || p.isInRemedy(b.Fix) {
		return false
	}
	isOfOtherJob := b.Code == client.BlockerCodeDependency || b.Code == client.BlockerCodeDependencyNeverSatisfied
	return isOfOtherJob || len(p.why.Remedies) == 0 || slices.Contains(p.why.Remedies[0].Remaining, b.Message) || b.Code == client.BlockerCodeNotPermitted && b.Resource == ""
}

func (p *whyPage) isInRemedy(fix string) bool {
	return slices.ContainsFunc(p.why.Remedies, func(r client.Remedy) bool {
		return slices.ContainsFunc(r.Steps, func(s client.Step) bool { return s.Action == fix || s.Command == fix })
	})
}

func (p *whyPage) remedy(lead string, r client.Remedy) {
	// An alternative often has the steps of the remedy before it, and more.
	isSaid := func(step client.Step) bool { return p.said[step.Action+step.Command] }
	steps := slices.DeleteFunc(slices.Clone(r.Steps), isSaid)
	if len(steps) < len(r.Steps) {
		lead += ", after that"
	}
	for _, step := range first(steps, p.steps, &p.left.steps) {
		p.said[step.Action+step.Command] = r.ThenWaits
		p.step(lead, step)
		lead = "Then"
	}
	remaining := slices.DeleteFunc(slices.Clone(r.Remaining), func(message string) bool { return p.said[message] })
	if p.left.blockers > 0 {
		return // Those that remain are among the blockers that were left out.
	}
	for _, message := range first(remaining, max(p.causes, 1), &p.left.causes) {
		p.prose(1, "It would still wait: "+sentence(message))
	}
}

func (p *whyPage) step(lead string, step client.Step) {
	text := lead + ": "
	if step.By == client.ActorAdmin {
		text = lead + ", an admin can "
		if !strings.Contains(lead, " ") { // No comma follows "Or" and "Then".
			text = lead + " an admin can "
		}
	}
	switch {
	case step.Command == "":
		p.prose(0, text+sentence(step.Action))
	case step.Action != "":
		p.verbatim(0, text+step.Action+", then run: "+step.Command)
	case step.By == client.ActorAdmin:
		p.verbatim(0, text+"run: "+step.Command)
	default:
		p.verbatim(0, text+step.Command)
	}
}
