package state

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// needs lists the jobs that are granted slots, and those that would be if their pools had not stalled.
func (m *Machine) needs() (needs []poolapi.Need) {
	var spare *sched.Spare
	for _, j := range m.poolJobsInOrder() {
		need := poolapi.Need{
			Job:      j.Number,
			Name:     j.name(),
			UID:      j.uid,
			Owner:    j.sched.Owner,
			Demand:   j.sched.SharedDemand(),
			Tasks:    j.sched.Granted(),
			Wants:    m.wantedSlots(j),
			Images:   j.Images,
			Blockers: j.poolReport,
			Stall:    j.stall,
		}
		if need.Wants == 0 || j.lostItsPool() {
			continue
		}
		need.AtOnce = min(j.sched.AtOnce(), need.Wants)
		if need.Wants > need.Tasks {
			if spare == nil {
				spare = m.cluster.Spare()
			}
			need.Spare = spare.For(&j.sched)
			if j.stall.Standby {
				need.Spare = spare.Take(&j.sched)
			}
		}
		needs = append(needs, need)
	}
	return needs
}

// poolJobsInOrder lists the jobs that their pools know of, by priority and then by age.
func (m *Machine) poolJobsInOrder() (jobs []*job) {
	for _, j := range m.poolJobs {
		if j.stall != nil || j.sched.Granted() > 0 {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.demand().Priority, a.demand().Priority), cmp.Compare(a.Number, b.Number))
	})
	return jobs
}

// wantedSlots is how many slots a job's pool is to think of: those that it is granted, and
// during a stall also those that it has given back.
func (m *Machine) wantedSlots(j *job) int {
	if j.stall == nil {
		return j.sched.Granted()
	}
	return m.cluster.UsefulSlots(&j.sched)
}

// RestorePools follows the jobs of a new term, before its first pass. Grants and stalls are not
// stored as such. Without them, a job that waits for the cloud could be granted the slots of one
// whose machines are on their way.
type RestorePools struct {
	// Machines has the slots of each machine that is not being deleted, by job.
	Machines map[int64][]int
}

func (in RestorePools) apply(m *Machine) error {
	jobs := valuesByKey(m.poolJobs)
	// A job's last machine may have more slots than it was granted, so at first that counts as one.
	for _, j := range jobs {
		if machines := in.Machines[j.Number]; len(machines) > 0 {
			m.cluster.Regrant(&j.sched, sum(machines)-slices.Max(machines)+1)
		}
	}
	for _, j := range jobs {
		slots := sum(in.Machines[j.Number])
		if slots > 0 {
			m.cluster.Regrant(&j.sched, slots)
		}
		for _, w := range j.Waits {
			if w.OfPool != nil {
				j.poolReport = append(j.poolReport, *w.OfPool)
			}
		}
		if len(j.poolReport) > 0 {
			m.setStall(j, &poolapi.Stall{Slots: slots})
		}
	}
	return nil
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

// stalling returns a pool's blocker, unless it only says that machines are on their way.
func stalling(b *model.Blocker) *model.Blocker {
	if b == nil || b.Code == model.MachineStarting {
		return nil
	}
	return b
}

// setStall also has the job's blockers reviewed.
func (m *Machine) setStall(j *job, stall *poolapi.Stall) {
	if !reflect.DeepEqual(stall, j.stall) {
		m.needsPass = true
		m.turn.PoolsChanged = true
	}
	j.stall = stall
	j.sched.Ceiling = nil
	if stall != nil {
		j.sched.Ceiling = &stall.Slots
	}
	m.cluster.Update(&j.sched)
}
