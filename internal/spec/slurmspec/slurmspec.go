// Package slurmspec is the field candor.slurm, in which sbatch stores what it knows of a
// job, and the translation of that field into Candor's general terms. It is pure, and
// internal to Candor.
//
// The engine and the agent never read the field. They get what Job.Amend adds to a
// model.Demand, and the model.Launch that Launcher.Launch makes for each attempt.
package slurmspec

import (
	"encoding/json"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// Job is what sbatch knows of a job beyond Google's fields. The job's tasks are the
// nodes of its allocation or, in an array, those of each element in turn.
type Job struct {
	Name     string `json:"name,omitempty"`
	Comment  string `json:"comment,omitempty"`
	Command  string `json:"command,omitempty"` // the script's path and arguments, to be shown
	Account  string `json:"account,omitempty"` // as it was given, unless it is the job's project
	Array    string `json:"array,omitempty"`   // the elements' indexes, such as 1-9:2
	Throttle int    `json:"throttle,omitempty"`
	GangSize int    `json:"gangSize,omitempty"` // the nodes of each element; absent for one
	// SpreadIDs gives the elements ids whose last digits differ from those of other jobs. Jobs from earlier releases keep their ids.
	SpreadIDs    bool `json:"spreadIds,omitempty"`
	Tasks        int  `json:"tasks,omitempty"` // the copies that srun starts; absent for one on each node
	TasksPerNode int  `json:"tasksPerNode,omitempty"`
	CPUsPerTask  int  `json:"cpusPerTask,omitempty"`
	// Without any amount of memory, none is enforced.
	MemoryPerNode int    `json:"memoryPerNode,omitempty"` // in MiB
	MemoryPerCPU  int    `json:"memoryPerCpu,omitempty"`  // in MiB
	MemoryPerGPU  int    `json:"memoryPerGpu,omitempty"`  // in MiB
	AllMemory     bool   `json:"allMemory,omitempty"`     // it may use all that its nodes have
	Constraint    string `json:"constraint,omitempty"`    // as it was given, to be shown
	WorkDir       string `json:"workDir,omitempty"`
	SubmitDir     string `json:"submitDir,omitempty"`
	SubmitHost    string `json:"submitHost,omitempty"`
	Input         string `json:"input,omitempty"`
	Output        string `json:"output,omitempty"` // a pattern such as slurm-%j.out
	Error         string `json:"error,omitempty"`  // by default, the same file
	Append        bool   `json:"append,omitempty"`
	NoRequeue     bool   `json:"noRequeue,omitempty"` // a task that Candor stops has failed
	Umask         string `json:"umask,omitempty"`     // in octal, for a confined job
	// Allocation marks a job of salloc's or srun's. Its script only holds the nodes, and its steps start from outside.
	Allocation bool `json:"allocation,omitempty"`
}

// AccountLabel is the label of a job that holds its Account.
const AccountLabel = "account"

// AccountForm is that of an account of Slurm's that is no project.
var AccountForm = syntax.Pattern(`[\pL\pN_][\pL\pN_.@+:/-]{0,62}`, "at most 63 letters, digits and the signs _ . @ + : / -")

// Script is the whole field. It adds the script's arguments, which listings leave out.
type Script struct {
	Job
	Args []string `json:"args,omitempty"`
}

// Amend adds to a job's demand what follows from its being sbatch's.
func (j *Job) Amend(d *model.Demand) {
	encoded, _ := json.Marshal(j) // It holds only texts, numbers and flags.
	d.Slurm = model.RawJSON(encoded)
	d.NoRequeue = j.NoRequeue
	d.JobToken = true
	d.Defaults = model.Defaults{CPU: j.Tasks+j.CPUsPerTask == 0, Memory: !j.namesMemory()}
	d.Features = append(d.Features, model.FeatureLaunch)
	// On one node and without devices, an older agent's own srun does no harm.
	spansNodes := j.GangSize > 1 || j.Array == "" && d.TaskCount > 1
	if spansNodes || len(d.PerTask.Devices) > 0 {
		d.Features = append(d.Features, model.FeatureSteps)
	}
	if j.Allocation {
		d.Features = append(d.Features, model.FeatureStreams)
	}
	slices.Sort(d.Features)
	// The default does not need FeatureGracePeriod, so the job still runs on agents that have yet to be upgraded.
	if d.GracePeriod == nil {
		d.GracePeriod = new(model.Duration(model.ScriptGracePeriod))
	}
	for i, dependency := range d.After {
		if !dependency.Fatal { // Google's own dependencies keep Google's meaning.
			d.After[i].Cancelled = true
		}
	}
}

// Of returns what Amend has put into a demand. It is empty for a job that is not from sbatch.
func Of(d *model.Demand) *Job {
	job := &Job{}
	_ = json.Unmarshal([]byte(d.Slurm), job) // Amend wrote it, or it is empty.
	return job
}

// Element returns the index that a task has in the job's array, if the job has one.
func (j *Job) Element(task int) (index int, isArray bool) {
	elements, err := indexes.Parse(j.Array)
	if err != nil || j.position(task) >= len(elements) {
		return 0, false
	}
	return elements[j.position(task)], true
}

// position is which of the array's elements a task belongs to, counted from 0.
func (j *Job) position(task int) int { return task / max(j.GangSize, 1) }

func (j *Job) namesMemory() bool {
	return j.AllMemory || j.MemoryPerNode+j.MemoryPerCPU+j.MemoryPerGPU > 0
}

// OutputPattern is Output, or its default.
func (j *Job) OutputPattern() string {
	switch {
	case j.Output != "":
		return j.Output
	case j.Array != "":
		return "slurm-%A_%a.out"
	}
	return "slurm-%j.out"
}
