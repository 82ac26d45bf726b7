package provisioner

import (
	"fmt"
	"strings"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
)

// mostNamed is how many holders or reservations a blocker names.
const mostNamed = 5

// decisionBlockers puts what a decision refused into words. A job that has machines gets
// through its tasks on those, so for it waiting always helps.
func decisionBlockers(d quota.Decision, ask quota.Ask, project string, hasMachines bool) (blockers []model.Blocker) {
	for _, s := range d.Shortfalls {
		s.Hopeless = s.Hopeless && !hasMachines && len(d.Grants) == 0
		blockers = append(blockers, quotaBlocker(s, ask.Options[s.Option], project))
	}
	for _, denial := range d.Denials {
		blockers = append(blockers, denialBlocker(denial, ask.Options[denial.Option], project))
	}
	return blockers
}

// quotaEvent uses Google Batch's wording, because tools look for it.
func quotaEvent(uid string, s quota.Shortfall) string {
	return fmt.Sprintf("Quota checking process decides to delay scheduling for the job %s due to inadequate quotas [Quota: %s, limit: %d, usage: %d, wanted: %d.].",
		uid, s.Metric, s.Limit, s.Charged(), int64(s.VMs)*s.PerVM)
}

func quotaBlocker(s quota.Shortfall, o quota.Option, project string) model.Blocker {
	needed := int64(s.VMs) * s.PerVM
	where := "in " + s.Region
	if s.Region == quota.Global {
		where = "across all regions"
	}
	use := fmt.Sprintf("%d in use", s.InUse())
	if s.Idle > 0 {
		use += fmt.Sprintf(" and %d reserved but idle", s.Idle)
	}
	b := explain.Transient(model.QuotaExceeded, fmt.Sprintf("Quota %s of cloud project %s %s has a limit of %d, with %s; the job needs %d more, for %s.%s",
		s.Metric, project, where, s.Limit, use, needed, countVMs(s.VMs, o.Machine.Type), holders(s)))
	b.Resource = s.Metric
	b.Needed = new(float64(needed))
	b.Available = new(float64(max(0, s.Free())))
	b.Fix = fmt.Sprintf("ask Google to raise %s %s to %d", s.Metric, where, s.Charged()+needed)
	least := int64(s.Least) * s.PerVM
	if least != needed {
		b.Fix += fmt.Sprintf(", or to at least %d for the next VMs", s.Charged()+least)
	}
	if s.Hopeless {
		b.WaitingHelps = false
		b.ClearedBy = model.ByAdmin
		b.Message += fmt.Sprintf(" The limit leaves at most %d for this job, and it cannot start with less than %d.", max(0, s.Limit-s.Inside-s.Idle), least)
	}
	for _, near := range s.Near[:min(len(s.Near), mostNamed)] {
		b.Causes = append(b.Causes, nearMissBlocker(near, o, project))
	}
	return b
}

// holders is a sentence that names who holds most of a quota.
func holders(s quota.Shortfall) string {
	var parts []string
	rest := s.Charged() - s.Granted
	if s.Granted > 0 {
		parts = append(parts, fmt.Sprintf("this job's new VMs (%d)", s.Granted))
	}
	for _, h := range s.Holdings[:min(len(s.Holdings), mostNamed)] {
		parts = append(parts, fmt.Sprintf("%s %s (%d)", h.Kind, h.Name, h.Amount))
		rest -= h.Amount
	}
	if rest > 0 {
		parts = append(parts, fmt.Sprintf("others in the project (%d)", rest))
	}
	if len(parts) == 0 {
		return ""
	}
	return " It is held by " + strings.Join(parts, ", ") + "."
}

func countVMs(n int, machineType string) string {
	noun := "VMs"
	if n == 1 {
		noun = "VM"
	}
	return fmt.Sprint(n, " ", strings.TrimSpace(machineType+" "+noun))
}
