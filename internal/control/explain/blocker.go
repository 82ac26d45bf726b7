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
func (s Subject) Blockers(found []sched.Blocker) []model.Blocker {
	worded := make([]model.Blocker, 0, len(found))
	seen := map[model.Code]int{}
	for _, b := range found {
		seen[b.Code]++
		if seen[b.Code] <= mostAlike || !isOfOneNode(b.Code) {
			worded = append(worded, s.blocker(b))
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
	count := -mostAlike
	for _, b := range found {
		if b.Code == code {
			count++
		}
	}
	b := model.Blocker{Code: code, SlurmReason: slurmspec.Reason(code), ClearedBy: model.ByAdmin, Fix: "candor nodes"}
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
		Nodes: b.Nodes, WaitingHelps: b.WaitingHelps, ClearedBy: model.ByTime,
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
		w.ClearedBy, w.Fix = s.permitting(d)
	}
	if len(b.Causes) > 0 {
		w.Causes = s.Blockers(b.Causes)
	}
	if fix, found := firstFix(b); found {
		step := s.step(fix)
		w.Fix = cmp.Or(step.Command, step.Action)
		if !b.WaitingHelps {
			w.ClearedBy = step.By
		}
	}
	// A dependency that was to succeed and did not can still be met by retrying it.
	if await, ok := b.Detail.(sched.Await); ok && await.Result != "" && await.State == string(model.JobSucceeded) {
		w.Fix = fmt.Sprint("candor retry ", await.Number)
	}
	return w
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
		return "its beginTime is " + formatTime(d.Time, s.Now)
	case sched.Await:
		return awaited(d)
	case sched.Regrouping:
		return fmt.Sprintf("its tasks are a gang, and start again once the last %d have stopped", d.Live)
	case sched.PerNodeCap:
		return fmt.Sprintf("every node with room already runs its taskCountPerNode of %d", b.Available)
	case sched.Behind:
		return s.behind(d)
	case sched.QueueRule:
		return queueRule(d)
	case sched.LimitReached:
		return s.limitReached(b, d)
	case sched.Reserved:
		return s.reserved(d)
	case nil:
		if b.Code == model.Held {
			return "it is held"
		}
		return fmt.Sprintf("its parallelism allows %s at once, and as many run", plural(b.Available, "task"))
	default:
		return s.ofNodes(b)
	}
}

func awaited(a sched.Await) string {
	ending := map[string]string{"SUCCEEDED": "succeed", "FAILED": "fail", "FINISHED": "finish"}[a.State]
	if a.Result == "" {
		return fmt.Sprintf("job %s has yet to %s", a.Job, ending)
	}
	return fmt.Sprintf("job %s was to %s, but it ended as %s", a.Job, ending, a.Result)
}

func (s Subject) behind(d sched.Behind) string {
	var names []string
	for _, rival := range d.First {
		if s.sees(rival.Job.Project) {
			names = append(names, fmt.Sprintf("%s (priority %d)", s.jobName(rival.Job), rival.Priority))
		}
	}
	switch {
	case d.HeldFor && d.Until.After(s.Now):
		return fmt.Sprintf("the free room is held for %s, which is to start by %s; a maxRunDuration that ends before then would let this job in",
			s.jobName(d.First[0].Job), formatTime(d.Until, s.Now))
	case d.HeldFor:
		return "the free room is held for " + s.jobName(d.First[0].Job) + ", which goes first and may start at any moment"
	case len(d.First) == 0:
		return "other jobs are ahead of it"
	}
	text := plural(d.Jobs, "job") + verb(d.Jobs, " is", " are") + " ahead of it"
	if d.AtLeast {
		text = "at least " + text
	}
	if len(names) > 0 {
		text += ": " + list(names, d.Jobs)
	}
	return text
}
