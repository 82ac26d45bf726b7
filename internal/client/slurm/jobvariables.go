package slurm

import (
	"maps"
	"slices"
	"strconv"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// ofWholeJob are the variables that hold outside the job's nodes too.
var ofWholeJob = lazyregexp.New(`^SLURM_(JOBID|JOB_(ID|NAME|ACCOUNT|PARTITION|NODELIST|NUM_NODES|CPUS_PER_NODE)|CLUSTER_NAME|SUBMIT_\w+|` +
	`NODELIST|NNODES|NODE_ALIASES|TASKS_PER_NODE|NTASKS\w*|NPROCS|CPUS_PER_TASK|MEM_PER_\w+)$`)

// variables describe a running job to a client outside it. Its nodes are in the order of its tasks.
func (j *job) variables() map[string]string {
	attempts := slices.SortedFunc(slices.Values(j.attempts), byTask)
	first := slurmspec.Attempt{
		Project: j.Project, Queue: j.Queue, Owner: j.Owner, TaskCount: len(attempts),
		Node: attempts[0].Node, CPUMilli: j.milliHeldBy(&attempts[0]),
		Nodes:        mapped(attempts, func(a model.Attempt) string { return a.Node }),
		NodeCPUMilli: mapped(attempts, func(a model.Attempt) int64 { return j.milliHeldBy(&a) }),
	}
	script := slurmspec.Script{Job: j.Slurm}
	script.Array = "" // An element is described as a job of its own.
	script.Name = j.name()
	v := script.Launcher().Launch(first).Variables
	maps.DeleteFunc(v, func(name, _ string) bool { return !ofWholeJob.MatchString(name) })
	id := strconv.FormatInt(j.rawID(), 10)
	v["SLURM_JOB_ID"] = id
	v["SLURM_JOBID"] = id
	return v
}
