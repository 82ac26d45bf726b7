package explain

import (
	"fmt"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

func (s Subject) queueRule(d sched.QueueRule) string {
	switch {
	case d.Removed:
		return s.queue(d.Queue) + " no longer exists"
	case d.Limit == 0:
		return s.queue(d.Queue) + " is down"
	}
	return fmt.Sprintf("its %s is %s, and %s allows %s", s.terms().timeLimit, d.Asked.Exact(), s.queue(d.Queue), d.Limit.Exact())
}

func (s Subject) limitReached(b sched.Blocker, d sched.LimitReached) string {
	l := d.Limit
	limit := s.queue(l.Queue) + " allows"
	if q := l.Quota; q != nil {
		limit = fmt.Sprintf("the %s quota of project %s in %s is", l.Name, q.Project, q.Location)
	}
	text := fmt.Sprintf("it needs %s, and %s %s", s.need(l.Resource, b.Needed), limit, number(l.Resource, l.Max))
	if s.Demand.TakesWholeNodes() && l.Resource != model.ResourceMemory {
		text = fmt.Sprintf("with --exclusive it takes whole nodes, which have %s, and %s %s", amount(l.Resource, b.Needed), limit, number(l.Resource, l.Max))
	}
	if used := d.Account.InUse(); used > 0 {
		text += ", with " + number(l.Resource, used) + " in use" + prefixed(" by ", s.holders(d.Holders, l.Resource))
	}
	if idle := d.Account.Idle; idle > 0 {
		text += ", with " + number(l.Resource, idle) + " reserved but idle"
	}
	return text
}

func (s Subject) reserved(d sched.Reserved) string {
	has := "reservation " + d.Name + " has " + plural(d.Idle, "idle node") + ", but "
	switch d.Miss {
	case quota.MissDeclined:
		return has + "the job asks for NO_RESERVATION"
	case quota.MissMustBeNamed:
		return has + "it is only for jobs that name it"
	case quota.MissOtherProject:
		return has + "it is not shared with project " + s.Name.Project
	case quota.MissOtherName:
		return has + "the job names another"
	case sched.MissOtherLocation:
		return has + "it is for another location"
	case sched.MissMaintenance:
		return "it names the reservation " + d.Name + ", which is for maintenance and takes no jobs"
	case sched.MissEnded:
		return "it names the reservation " + d.Name + ", which ended at " + formatTime(d.End, s.Now)
	}
	if d.Unknown {
		return "it names the reservation " + d.Name + ", which does not exist"
	}
	return "the nodes of reservation " + d.Name + " cannot take it"
}

func (s Subject) window(d sched.Window) string {
	var until string
	if !d.End.IsZero() {
		until = " until " + formatTime(d.End, s.Now)
	}
	name, purpose := "reservation "+d.Name, "other jobs"
	if d.Maintenance {
		name, purpose = "the maintenance window "+d.Name, "maintenance"
	}
	switch {
	case d.IsAwaited:
		return "it names " + name + ", which lasts from " + formatTime(d.Start, s.Now) + until
	case d.Start.IsZero():
		return "the nodes that would do are kept for " + purpose + " by " + name + until
	}
	times := " from " + formatTime(d.Start, s.Now) + until
	switch {
	case !d.Start.After(s.Now):
		return "the nodes that would do are kept for " + purpose + " by " + name + "," + times
	case d.TimeLimit == 0:
		return fmt.Sprintf("it has no %s, so it might run into %s, which takes its nodes%s", s.terms().timeLimit, name, times)
	}
	return fmt.Sprintf("with its %s of %s it would not end before %s, which takes its nodes%s", s.terms().timeLimit, model.Duration(d.TimeLimit).Exact(), name, times)
}

// quotaEvent is Google's sentence for a job that waits for quota.
func (s Subject) quotaEvent(b sched.Blocker, d sched.LimitReached) string {
	l := d.Limit
	return fmt.Sprintf("Quota checking process decides to delay scheduling for the job %s due to inadequate quotas [Quota: %s, limit: %s, usage: %s, wanted: %s.].",
		s.UID, l.Name, model.FormatAmount(l.Amount(l.Max)), model.FormatAmount(l.Amount(d.Account.Charged())), model.FormatAmount(l.Amount(b.Needed)))
}
