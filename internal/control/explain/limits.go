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
	}
	if d.Unknown {
		return "it names the reservation " + d.Name + ", which does not exist"
	}
	return "the nodes of reservation " + d.Name + " cannot take it"
}

// quotaEvent is Google's sentence for a job that waits for quota.
func (s Subject) quotaEvent(b sched.Blocker, d sched.LimitReached) string {
	l := d.Limit
	return fmt.Sprintf("Quota checking process decides to delay scheduling for the job %s due to inadequate quotas [Quota: %s, limit: %s, usage: %s, wanted: %s.].",
		s.UID, l.Name, decimal(l.Amount(l.Max)), decimal(l.Amount(d.Account.Charged())), decimal(l.Amount(b.Needed)))
}
