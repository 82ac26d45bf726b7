package explain

import (
	"fmt"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/control/sched"
)

func queueRule(d sched.QueueRule) string {
	switch {
	case d.Removed:
		return "queue " + d.Queue + " no longer exists"
	case d.Limit == 0:
		return "queue " + d.Queue + " is down"
	}
	return fmt.Sprintf("its maxRunDuration is %s, and queue %s allows %s", formatDuration(d.Asked), d.Queue, formatDuration(d.Limit))
}

func (s Subject) limitReached(b sched.Blocker, d sched.LimitReached) string {
	l := d.Limit
	units := func(n int64) string { return decimal(l.Amount(n)) }
	text := fmt.Sprintf("it needs %s %s, and queue %s allows %s", units(b.Needed), l.Name, l.Queue, units(l.Max))
	if q := l.Quota; q != nil {
		text = fmt.Sprintf("it needs %s %s, and the quota of project %s in %s is %s", units(b.Needed), l.Name, q.Project, q.Location, units(l.Max))
	}
	if used := d.Account.InUse(); used > 0 {
		text += ", with " + units(used) + " in use" + prefixed(" by ", s.holders(d.Holders, units))
	}
	if idle := d.Account.Idle; idle > 0 {
		text += ", with " + units(idle) + " reserved but idle"
	}
	return text
}

// holders names the jobs that the reader may see, with what each holds.
func (s Subject) holders(h sched.Holders, units func(int64) string) string {
	var names []string
	for _, holder := range h.Top {
		if !s.sees(holder.Job.Project) {
			continue
		}
		held := units(holder.Amount)
		if holder.Stopping {
			held += ", within its grace period"
		}
		names = append(names, fmt.Sprintf("%s (%s)", s.jobName(holder.Job), held))
	}
	if len(names) == 0 && h.Jobs > 0 {
		return plural(h.Jobs, "other job")
	}
	return list(names, h.Jobs)
}

func (s Subject) reserved(d sched.Reserved) string {
	has := fmt.Sprintf("reservation %s has %d free, but ", d.Name, d.Idle)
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
