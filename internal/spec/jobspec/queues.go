package jobspec

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// OtherQueueReferences lists the job's otherQueues, without those that Parse has refused.
func (j *Job) OtherQueueReferences() (references []Reference) {
	for i, queue := range j.options().OtherQueues {
		if QueueForm.Matches(queue) && i < maxOtherQueues {
			references = append(references, Reference{syntax.Index("candor.otherQueues", i), queue})
		}
	}
	return references
}

// SizeMemory gives a job that has named no memory its queue's amount for each of its CPUs. It returns the
// job's new demand, in which that amount is still a default.
func (j *Job) SizeMemory(mibPerCPU int64) model.Demand {
	if script := j.options().Slurm; script != nil {
		// It holds CPUs that it has not counted, so a limit for its own count would be far too low.
		if j.options().Exclusive {
			return j.Demand()
		}
		script.MemoryPerCPU = int(mibPerCPU)
	}
	resource := j.group().GetTaskSpec().GetComputeResource()
	const milli = 1000
	resource.MemoryMib = min((resource.GetCpuMilli()*mibPerCPU+milli-1)/milli, maxAmount)
	d := j.Demand()
	d.Defaults.Memory = true
	return d
}
