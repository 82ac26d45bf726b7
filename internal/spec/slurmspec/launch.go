package slurmspec

import (
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
)

// Attempt is what the server knows of one run of a task, once that has a node.
type Attempt struct {
	ID                    model.AttemptID
	Unstarted             int // how many of the task's earlier attempts never began
	Project, Queue, Owner string
	TaskCount             int
	CPUMilli              int64    // that the task holds
	Devices               int      // how many it holds
	AsksForNoDevices      bool     // so any that it holds have come with a whole node
	Node                  string   // where it runs
	Nodes                 []string // all of the job's nodes by index, if it spans nodes
	NodeCPUMilli          []int64  // what the job holds on each of them; nil if that is CPUMilli everywhere
	Start                 time.Time
	TimeLimit             time.Duration // 0 for none
}

// Launcher translates a job for each of its attempts. It is safe for concurrent use.
type Launcher struct {
	script *Script
	// The indexes of an array are read once, as there may be 100,000 of them.
	elements    []int // each task's index; nil without an array
	elementStep int
}

// Launcher prepares the translation of a job that has been checked.
func (s *Script) Launcher() *Launcher {
	l := &Launcher{script: s}
	if s.Array != "" {
		l.elements, _ = indexes.Parse(s.Array) // Submission refuses a bad list.
		l.elementStep = indexes.Step(l.elements)
	}
	return l
}

// SpansNodes reports whether a job of so many tasks, or each of its elements, is an allocation of several nodes.
func (l *Launcher) SpansNodes(taskCount int) bool {
	if l.elements != nil {
		return l.script.GangSize > 1
	}
	return taskCount > 1
}

const errorPrefix = "slurmstepd: error: "

// Launch says in general terms how a node must start an attempt, for its script to see what it would in Slurm.
func (l *Launcher) Launch(a Attempt) model.Launch {
	s := l.script
	steps := &model.Steps{
		AcrossNodes: l.SpansNodes(a.TaskCount),
		CPUsPerNode: int(max(1, a.CPUMilli/1000)),
		ScriptID:    BatchStep,
		CopyVariables: map[string]model.Template{
			"SLURM_PROCID":    model.RankPlaceholder,
			"SLURM_LOCALID":   model.LocalRankPlaceholder,
			"SLURMD_NODENAME": model.Template(a.Node),
		},
		SpareDevices:    a.AsksForNoDevices,
		DevicesVariable: "SLURM_JOB_GPUS",
		PIDVariable:     "SLURM_TASK_PID",
		ErrorPrefix:     errorPrefix,
		DirOption:       "--chdir",
	}
	// Scripts and tools look for this line in a job's output.
	cancelled := errorPrefix + "*** JOB " + l.jobID(a.ID) + " ON " + a.Node + " CANCELLED AT " + model.TimePlaceholder
	launch := model.Launch{
		Args:          s.Args,
		StopNotice:    model.Template(cancelled + " ***"),
		TimeoutNotice: model.Template(cancelled + " DUE TO TIME LIMIT ***"),
		StopNotices: map[model.StopReason]model.Template{
			model.StopDeadline:  model.Template(cancelled + " DUE TO TIME LIMIT ***"),
			model.StopRequeued:  model.Template(cancelled + " DUE TO JOB REQUEUE ***"),
			model.StopPreempted: model.Template(cancelled + " DUE TO PREEMPTION ***"),
		},
		Variables:     l.variables(a, steps),
		UserVariables: map[string]model.Template{"SLURM_JOB_UID": model.UIDPlaceholder, "SLURM_JOB_GID": model.GIDPlaceholder},
		Commands:      Commands,
		NoMemoryLimit: s.AllMemory || !s.namesMemory(),
		Steps:         steps,
	}
	if mask, err := strconv.ParseUint(s.Umask, 8, 32); err == nil {
		launch.Umask = new(int(mask))
	}
	if !s.Allocation { // An allocation has no files, and needs no folder that its client has.
		l.addPaths(&launch, a)
	}
	return launch
}

// jobID is the job's number, or the id of an array's element.
func (l *Launcher) jobID(id model.AttemptID) string {
	firstTask := id.Task - id.Task%max(l.script.GangSize, 1)
	switch {
	case l.elements == nil:
		return strconv.FormatInt(id.Job, 10)
	case l.script.SpreadIDs:
		return strconv.FormatInt(SpreadElementID(id.Job, firstTask), 10)
	}
	return strconv.FormatInt(ElementID(id.Job, firstTask), 10)
}

// index is the array index of the element that a task belongs to.
func (l *Launcher) index(task int) string { return strconv.Itoa(l.elements[l.script.position(task)]) }

func (l *Launcher) addPaths(launch *model.Launch, a Attempt) {
	s := l.script
	id := l.jobID(a.ID)
	words := FileWords{
		'j': id, 'J': id, 'A': strconv.FormatInt(a.ID.Job, 10), 'a': NoArrayIndex,
		'x': s.Name, 'u': a.Owner, 'N': a.Node, 'n': "0", 't': "0", 's': BatchStep,
	}
	if l.elements != nil {
		words['a'] = l.index(a.ID.Task)
	}
	launch.Dir = &model.Path{Name: s.WorkDir, Option: "--chdir"}
	launch.Output = &model.Path{Name: words.name(s.OutputPattern()), Option: "--output"}
	launch.Append = s.Append
	if s.Input != "" {
		launch.Input = &model.Path{Name: words.name(s.Input), Option: "--input"}
	}
	if s.Error != "" && s.Error != s.Output {
		launch.Errors = &model.Path{Name: words.name(s.Error), Option: "--error"}
	}
}
