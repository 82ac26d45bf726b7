package explain

import (
	"fmt"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// sizeEvent begins the events that say what a job with a share of its machine type reserves.
const sizeEvent = "Each task reserves "

// ShareTaken says that a job's machine type has sized its tasks.
func ShareTaken(d *model.Demand) string {
	text := sizeEvent + wholeShare(d.Share)
	if d.Pool == "" {
		text += ", or the whole of the largest node if that is smaller"
	}
	return text + "."
}

// Resized says why the tasks of such a job have got a new size.
func (s Subject) Resized(size sched.Size) string {
	share := s.Demand.Share
	reserved := &model.MachineShare{MachineType: share.MachineType, CPUMilli: size.CPUMilli, MemoryMiB: size.MemoryMiB}
	if share.CPUMilli == 0 {
		reserved.CPUMilli = 0
	}
	if share.MemoryMiB == 0 {
		reserved.MemoryMiB = 0
	}
	var why string
	switch limit := size.Limit; {
	case *reserved == *share:
		return sizeEvent + wholeShare(share) + "."
	case limit != nil && limit.Quota != nil:
		why = "the quota " + limit.Quota.Metric + " allows"
	case limit != nil:
		why = "the limits of " + s.queue(limit.Queue) + " allow"
	case s.Demand.Gang > 1:
		why = fmt.Sprintf("for %d tasks at once, the nodes that the job can use have", s.Demand.Gang)
	default:
		why = "the largest node that the job can use has"
	}
	return fmt.Sprintf(sizeEvent+"%s, because %s less than %s.", amountsOf(reserved), why, wholeShare(share))
}

func wholeShare(share *model.MachineShare) string {
	return fmt.Sprintf("its share of the machine type %s (%s)", share.MachineType, amountsOf(share))
}

func amountsOf(share *model.MachineShare) string {
	var amounts []string
	for _, resource := range share.Resources() {
		amounts = append(amounts, amount(resource, share.Of(resource)))
	}
	return list(amounts, 0)
}

// DefaultsDespite warns a job that names a machine type, and may count on its size, that its tasks have the defaults.
func DefaultsDespite(machineType string, d *model.Demand) string {
	var defaults []string
	for resource, n := range d.PerTask.All() {
		if d.Defaults.Has(resource) {
			defaults = append(defaults, amount(resource, n))
		}
	}
	fix := "set computeResource"
	if d.TasksPerNode == 0 {
		fix += ", or taskCountPerNode for a share of that machine"
	}
	return fmt.Sprintf("The machine type %s does not size the tasks, so each reserves the default of %s. To change that, %s.", machineType, list(defaults, 0), fix)
}
