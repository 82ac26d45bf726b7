package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// mostAlike bounds the blockers of one code in a list. One more blocker sums up the rest.
const mostAlike = 4

// Blockers puts the scheduler's blockers into words.
func (s Subject) Blockers(found []sched.Blocker) []model.Blocker { return s.wordEach(found, s.blocker) }

func (s Subject) wordEach(found []sched.Blocker, word func(sched.Blocker) model.Blocker) []model.Blocker {
	worded := make([]model.Blocker, 0, len(found))
	seen := map[model.Code]int{}
	for _, b := range found {
		seen[b.Code]++
		if seen[b.Code] <= mostAlike || !isOfOneNode(b.Code) {
			worded = append(worded, word(b))
		} else if seen[b.Code] == mostAlike+1 {
			worded = append(worded, sumUpRest(found, b.Code))
		}
	}
	return worded
}

func isOfOneNode(code model.Code) bool {
	return code == model.NodeUnavailable || code == model.DeviceUnhealthy
}

// sumUpRest counts the blockers of a code that come after the first mostAlike.
func sumUpRest(found []sched.Blocker, code model.Code) model.Blocker {
	rest := slices.DeleteFunc(slices.Clone(found), func(b sched.Blocker) bool { return b.Code != code })[mostAlike:]
	count := len(rest)
	b := Transient(code, "")
	if slices.ContainsFunc(rest, func(b sched.Blocker) bool { return !b.WaitingHelps }) {
		b = Stuck(code, "", model.ByAdmin, "candor nodes")
	}
	b.Optional = rest[0].Optional
	if code == model.NodeUnavailable {
		b.Message = plural(count, "more node") + verb(count, " is", " are") + " unavailable"
		b.Nodes = count
	} else {
		b.Message = plural(count, "more device") + verb(count, " is", " are") + " unhealthy"
	}
	return b
}

func (s Subject) blocker(b sched.Blocker) model.Blocker {
	w := model.Blocker{
		Code: b.Code, SlurmReason: slurmspec.Reason(b.Code), Message: s.message(b), Resource: b.Resource,
		Nodes: b.Nodes, WaitingHelps: b.WaitingHelps, ClearedBy: model.ByTime, Optional: b.Optional,
	}
	if b.Resource != "" {
		w.Needed, w.Available = new(float64(b.Needed)), new(float64(b.Available))
	}
	switch d := b.Detail.(type) {
	case sched.LimitReached:
		w.Needed, w.Available = new(d.Limit.Amount(b.Needed)), new(d.Limit.Amount(b.Available))
	case sched.QueueRule:
		if d.Limit != 0 {
			w.SlurmReason = slurmspec.ReasonTimeLimit
		}
	case *model.Forbidden:
		setFix(&w, s.permitting(d))
	}
	if len(b.Causes) > 0 {
		w.Causes = s.Blockers(b.Causes)
	}
	if fix, found := firstFix(b); found {
		setFix(&w, s.step(fix))
	}
	if await, ok := b.Detail.(sched.Await); ok {
		s.offerRetry(&w, await)
	}
	return w
}

func setFix(b *model.Blocker, step model.Step) {
	b.Fix = cmp.Or(step.Command, step.Action)
	b.Edit = step.Edit
	if !b.WaitingHelps {
		b.ClearedBy = step.By
	}
}

// firstFix is the blocker's own first fix, or else that of a cause which waiting does not clear.
func firstFix(b sched.Blocker) (fix sched.Fix, found bool) {
	if len(b.Fixes) > 0 {
		return b.Fixes[0], true
	}
	if at := slices.IndexFunc(b.Causes, func(c sched.Blocker) bool { return !c.WaitingHelps && !c.Optional }); at >= 0 {
		return firstFix(b.Causes[at])
	}
	return sched.Fix{}, false
}

// message is a clause that can follow "JOB is waiting: ".
func (s Subject) message(b sched.Blocker) string {
	switch d := b.Detail.(type) {
	case *model.Forbidden:
		return s.forbidden(d)
	case sched.NotBefore:
		return "its " + s.terms().beginTime + " is " + formatTime(d.Time, s.Now)
	case sched.Await:
		return awaited(d)
	case sched.Regrouping:
		if s.Demand.GangSize > 0 {
			return "a gang of its tasks starts again once the last of them has stopped"
		}
		return fmt.Sprintf("its tasks are a gang, and start again once the last %d have stopped", d.Live)
	case sched.PerNodeCap:
		return s.either(fmt.Sprint("every node with room already runs its taskCountPerNode of ", b.Available), "every node with room is already part of it")
	case sched.Behind:
		return s.behind(d)
	case sched.QueueRule:
		return s.queueRule(d)
	case sched.LimitReached:
		return s.limitReached(b, d)
	case sched.Window:
		return s.window(d)
	case sched.Reserved:
		return s.reserved(d)
	case nil:
		if b.Code == model.Held {
			return "it is held"
		}
		allowed := b.Available
		if s.isFromSbatch() { // An element may be a gang of tasks.
			allowed /= int64(max(s.Demand.GangSize, 1))
		}
		return fmt.Sprintf("its %s allows %s at once", s.either("parallelism", "--array"), plural(allowed, s.taskNoun()))
	default:
		return s.ofNodes(b)
	}
}
