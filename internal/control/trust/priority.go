package trust

import (
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// PriorityCap returns the highest priority that a non-admin may give a job, and the queue that
// sets it. The job may move to any of its queues, so the lowest of their caps counts.
func PriorityCap(d *model.Demand, config *model.ClusterConfig) (limit int, queue string) {
	limit = model.HighestPriority
	queues := d.Queues()
	for i := range config.Queues {
		q := &config.Queues[i]
		if slices.Contains(queues, q.Name) && q.PriorityCap() < limit {
			limit = q.PriorityCap()
			queue = q.Name
		}
	}
	return limit, queue
}

// CapPriority lowers a demand's priority to its cap. It returns a sentence that says so, or "" if there was no need.
func CapPriority(d *model.Demand, config *model.ClusterConfig) (note string) {
	limit, queue := PriorityCap(d, config)
	if d.Priority <= limit {
		return ""
	}
	note = fmt.Sprintf(model.PriorityLowered+" from %d to %d, the maxPriority of queue %s.", d.Priority, limit, queue)
	d.Priority = limit
	return note
}

// CheckPriority refuses a changed demand whose priority is more than the caller may give in its queues.
func (c Caller) CheckPriority(d *model.Demand, config *model.ClusterConfig) error {
	limit, queue := PriorityCap(d, config)
	if c.Trusted || d.Priority <= limit {
		return nil
	}
	return model.PermissionDenied.Errorf("priority %d is above %d, the maxPriority of queue %s; only an admin of the whole cluster may give more", d.Priority, limit, queue)
}
