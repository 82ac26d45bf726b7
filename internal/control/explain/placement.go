package explain

import (
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// maxRuleBytes keeps a host list or a constraint from filling a message.
const maxRuleBytes = 80

func (s Subject) exclusion(b sched.Blocker, d sched.Exclusion) string {
	holders := s.holders(d.Holders, b.Resource)
	if !s.Demand.Exclusive {
		kept := plural(b.Nodes, "node") + " that would do " + verb(b.Nodes, "is", "are")
		return kept + " taken by exclusive jobs" + prefixed(": ", holders)
	}
	idle := "none is idle"
	if b.Available > 0 {
		idle = fmt.Sprint("only ", b.Available, verb(b.Available, " is", " are"), " idle")
	}
	why := s.either("it is exclusive", "it has --exclusive")
	return fmt.Sprintf("%s, so it needs %s to itself, and %s%s", why, plural(b.Needed, "node"), idle, prefixed("; in use by ", holders))
}

func (s Subject) quorum(d sched.Quorum) string {
	if d.Kind == sched.ByRequiredNodes {
		return "it cannot get all of its " + s.terms().requiredNodes + " " + someNodes(s.Demand.RequiredNodes)
	}
	return "it cannot get " + plural(d.Nodes, "node") + " for " + s.partOfConstraint(d.Value)
}

// partOfConstraint names the job's constraint, and the part that is meant unless that is all of it.
func (s Subject) partOfConstraint(part string) string {
	whole := "its " + s.terms().constraint + " " + model.Truncate(s.Demand.Constraint, maxRuleBytes)
	if part == s.Demand.Constraint {
		return whole
	}
	return model.Truncate(part, maxRuleBytes) + " in " + whole
}

func someNodes(names []string) string {
	sorted := slices.SortedFunc(slices.Values(names), hostlist.Compare)
	return model.Truncate(hostlist.Fold(sorted), maxRuleBytes)
}

// Moved is the event of a job that has got room in one of its several queues.
func (s Subject) Moved(queue string) string {
	return "Job belongs to " + s.queue(queue) + ", which was the first to have room for it."
}

// noteQueue says which of a job's several queues its blockers are about.
func (s Subject) noteQueue(blockers []model.Blocker, found sched.Diagnosis) {
	at := slices.IndexFunc(blockers, func(b model.Blocker) bool { return !isGate(b.Code) })
	if found.Queue == "" || at < 0 {
		return
	}
	others := "its other " + s.terms().queue + "s cannot start it either"
	blockers[at].Message += " (in " + s.queue(found.Queue) + "; " + others + ")"
}

func isGate(code model.Code) bool {
	return slices.Contains([]model.Code{model.Held, model.BeginTime, model.DependencyPending, model.DependencyNeverSatisfied, model.NotPermitted}, code)
}
