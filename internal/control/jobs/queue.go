package jobs

import (
	"cmp"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/clusterfile"
	"github.com/candor-batch/candor/internal/spec/jobspec"
)

const noQueue = "there is no queue %q; `candor queues` lists them"

// demandInQueue is the job's demand, with the default queue and its queues' default for memory.
func demandInQueue(job *jobspec.Job, config *model.ClusterConfig) (model.Demand, error) {
	d := job.Demand()
	own := cmp.Or(d.Queue, clusterfile.DefaultQueue(*config))
	d.Queue = own
	var memoryPerCPU int64
	for _, name := range d.Queues() {
		q := config.Queue(name)
		if q == nil {
			return d, model.InvalidArgument.Errorf("candor.queue: "+noQueue, name)
		}
		memoryPerCPU = cmp.Or(memoryPerCPU, q.DefaultMemoryMiBPerCPU)
	}
	if d.Defaults.Memory && memoryPerCPU > 0 {
		d = job.SizeMemory(memoryPerCPU)
		d.Queue = own
	}
	return d, nil
}

// capPriority lowers a non-admin's priority to what its queues allow, and returns a note if it does.
// A refusal would stop job files that were written for Google, where a priority harms nobody.
func capPriority(job *jobspec.Job, d *model.Demand, config *model.ClusterConfig) (notes []string) {
	note := trust.CapPriority(d, config)
	if note == "" {
		return nil
	}
	job.Batch.Priority = int64(d.Priority)
	return []string{note}
}
