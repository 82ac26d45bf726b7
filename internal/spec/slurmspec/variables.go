package slurmspec

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// noLimit is how far ahead Slurm puts the end of a job that has no time limit.
const noLimit = 365 * 24 * time.Hour

// variables describe the allocation. Those that only repeat an option are in the job's own environment, where sbatch has put them.
func (l *Launcher) variables(a Attempt, steps *model.Steps) map[string]string {
	s := l.script
	nodes := []string{a.Node}
	if steps.AcrossNodes {
		nodes = a.Nodes
	}
	cpus := slices.Repeat([]int{steps.CPUsPerNode}, len(nodes))
	for i, milli := range a.NodeCPUMilli[:min(len(a.NodeCPUMilli), len(cpus))] {
		cpus[i] = int(max(1, milli/1000))
	}
	id := l.jobID(a.ID)
	nodeList := hostlist.Fold(nodes)
	nodeCount := strconv.Itoa(len(nodes))
	v := map[string]string{
		"SLURM_JOB_ID":                id,
		"SLURM_JOBID":                 id,
		"SLURM_JOB_NAME":              s.Name,
		"SLURM_JOB_ACCOUNT":           cmp.Or(s.Account, a.Project),
		"SLURM_JOB_PARTITION":         a.Queue,
		"SLURM_JOB_USER":              a.Owner,
		"SLURM_CLUSTER_NAME":          ClusterName,
		"SLURM_SUBMIT_DIR":            s.SubmitDir,
		"SLURM_SUBMIT_HOST":           s.SubmitHost,
		"SLURM_JOB_NODELIST":          nodeList,
		"SLURM_NODELIST":              nodeList,
		"SLURM_JOB_NUM_NODES":         nodeCount,
		"SLURM_NNODES":                nodeCount,
		"SLURMD_NODENAME":             a.Node,
		"SLURM_CPUS_ON_NODE":          strconv.Itoa(steps.CPUsPerNode),
		"SLURM_JOB_CPUS_PER_NODE":     Counts(cpus),
		"SLURM_TASKS_PER_NODE":        Counts(s.tasksOn(cpus)),
		"SLURM_NODEID":                "0",
		"SLURM_PROCID":                "0",
		"SLURM_LOCALID":               "0",
		"SLURM_GTIDS":                 "0",
		"SLURM_PRIO_PROCESS":          "0",
		"SLURM_NODE_ALIASES":          "(null)",
		"SLURM_TOPOLOGY_ADDR":         a.Node,
		"SLURM_TOPOLOGY_ADDR_PATTERN": "node",
		"HOSTNAME":                    a.Node,
		"ENVIRONMENT":                 "BATCH",
	}
	setUnlessZero := map[string]int{
		"SLURM_NTASKS":          s.Tasks,
		"SLURM_NPROCS":          s.Tasks,
		"SLURM_NTASKS_PER_NODE": s.TasksPerNode,
		"SLURM_CPUS_PER_TASK":   s.CPUsPerTask,
		"SLURM_MEM_PER_NODE":    s.MemoryPerNode,
		"SLURM_MEM_PER_CPU":     s.MemoryPerCPU,
		"SLURM_MEM_PER_GPU":     s.MemoryPerGPU,
		"SLURM_GPUS_ON_NODE":    a.Devices,
		"SLURM_RESTART_COUNT":   a.ID.Number - a.Unstarted,
	}
	for name, count := range setUnlessZero {
		if count > 0 {
			v[name] = strconv.Itoa(count)
		}
	}
	if s.Allocation {
		delete(v, "ENVIRONMENT")
	}
	if !a.Start.IsZero() {
		v["SLURM_JOB_START_TIME"] = strconv.FormatInt(a.Start.Unix(), 10)
		v["SLURM_JOB_END_TIME"] = strconv.FormatInt(a.Start.Add(cmp.Or(a.TimeLimit, noLimit)).Unix(), 10)
	}
	if l.elements != nil {
		v["SLURM_ARRAY_JOB_ID"] = strconv.FormatInt(a.ID.Job, 10)
		v["SLURM_ARRAY_TASK_ID"] = l.index(a.ID.Task)
		v["SLURM_ARRAY_TASK_COUNT"] = strconv.Itoa(len(l.elements))
		v["SLURM_ARRAY_TASK_STEP"] = strconv.Itoa(l.elementStep)
		v["SLURM_ARRAY_TASK_MIN"] = strconv.Itoa(l.elements[0])
		v["SLURM_ARRAY_TASK_MAX"] = strconv.Itoa(l.elements[len(l.elements)-1])
	}
	return v
}

// tasksOn deals out the job's tasks evenly, with the remainder on the first nodes. A job that
// names no number of tasks has as many as its CPUs hold.
func (j *Job) tasksOn(cpus []int) []int {
	nodes := len(cpus)
	switch {
	case j.TasksPerNode > 0:
		return slices.Repeat([]int{j.TasksPerNode}, nodes)
	case j.Tasks == 0:
		counts := make([]int, nodes)
		for i := range counts {
			counts[i] = max(1, cpus[i]/max(j.CPUsPerTask, 1))
		}
		return counts
	}
	counts := slices.Repeat([]int{j.Tasks / nodes}, nodes)
	for i := range j.Tasks % nodes {
		counts[i]++
	}
	return counts
}
