package slurmspec

import (
	"slices"
	"strconv"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/indexes"
)

// Attempt is what the server knows of one run of a task, once that has a node.
type Attempt struct {
	ID                    model.AttemptID
	Project, Queue, Owner string
	TaskCount             int
	CPUMilli              int64    // that the task holds
	Devices               int      // how many it holds
	Node                  string   // where it runs
	Nodes                 []string // all of the job's nodes by index, if it spans nodes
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

// SpansNodes reports whether a job of so many tasks is one allocation of several nodes.
func (l *Launcher) SpansNodes(taskCount int) bool { return l.elements == nil && taskCount > 1 }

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
		ErrorPrefix: errorPrefix,
		DirOption:   "--chdir",
	}
	// Scripts and tools look for this line in a job's output.
	cancelled := errorPrefix + "*** JOB " + l.jobID(a.ID) + " ON " + a.Node + " CANCELLED AT " + model.TimePlaceholder
	launch := model.Launch{
		Args:          s.Args,
		StopNotice:    model.Template(cancelled + " ***"),
		TimeoutNotice: model.Template(cancelled + " DUE TO TIME LIMIT ***"),
		Variables:     l.variables(a, steps),
		UserVariables: map[string]model.Template{"SLURM_JOB_UID": model.UIDPlaceholder, "SLURM_JOB_GID": model.GIDPlaceholder},
		Commands:      Commands,
		NoMemoryLimit: !s.namesMemory(),
		Steps:         steps,
	}
	if mask, err := strconv.ParseUint(s.Umask, 8, 32); err == nil {
		launch.Umask = new(int(mask))
	}
	l.addPaths(&launch, a)
	return launch
}

// jobID is the job's number, or the id of an array's element.
func (l *Launcher) jobID(id model.AttemptID) string {
	if l.elements != nil {
		return strconv.FormatInt(ElementID(id.Job, id.Task), 10)
	}
	return strconv.FormatInt(id.Job, 10)
}

func (l *Launcher) addPaths(launch *model.Launch, a Attempt) {
	s := l.script
	id := l.jobID(a.ID)
	words := FileWords{
		'j': id, 'J': id, 'A': strconv.FormatInt(a.ID.Job, 10), 'a': NoArrayIndex,
		'x': s.Name, 'u': a.Owner, 'N': a.Node, 'n': "0", 't': "0", 's': BatchStep,
	}
	if l.elements != nil {
		words['a'] = strconv.Itoa(l.elements[a.ID.Task])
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

func (l *Launcher) variables(a Attempt, steps *model.Steps) map[string]string {
	s := l.script
	nodes := []string{a.Node}
	if steps.AcrossNodes {
		nodes = a.Nodes
	}
	id := l.jobID(a.ID)
	nodeList := hostlist.Fold(nodes)
	nodeCount := strconv.Itoa(len(nodes))
	v := map[string]string{
		"SLURM_JOB_ID":            id,
		"SLURM_JOBID":             id,
		"SLURM_JOB_NAME":          s.Name,
		"SLURM_JOB_ACCOUNT":       a.Project,
		"SLURM_JOB_PARTITION":     a.Queue,
		"SLURM_JOB_USER":          a.Owner,
		"SLURM_CLUSTER_NAME":      ClusterName,
		"SLURM_SUBMIT_DIR":        s.SubmitDir,
		"SLURM_SUBMIT_HOST":       s.SubmitHost,
		"SLURM_JOB_NODELIST":      nodeList,
		"SLURM_NODELIST":          nodeList,
		"SLURM_JOB_NUM_NODES":     nodeCount,
		"SLURM_NNODES":            nodeCount,
		"SLURMD_NODENAME":         a.Node,
		"SLURM_CPUS_ON_NODE":      strconv.Itoa(steps.CPUsPerNode),
		"SLURM_JOB_CPUS_PER_NODE": Counts(slices.Repeat([]int{steps.CPUsPerNode}, len(nodes))),
		"SLURM_TASKS_PER_NODE":    Counts(tasksPerNode(s.Tasks, len(nodes))),
		"SLURM_NODEID":            "0",
		"SLURM_PROCID":            "0",
		"SLURM_LOCALID":           "0",
		"SLURM_GTIDS":             "0",
		"SLURM_PRIO_PROCESS":      "0",
	}
	setUnlessZero := map[string]int{
		"SLURM_NTASKS":        s.Tasks,
		"SLURM_NPROCS":        s.Tasks,
		"SLURM_CPUS_PER_TASK": s.CPUsPerTask,
		"SLURM_MEM_PER_NODE":  s.MemoryPerNode,
		"SLURM_MEM_PER_CPU":   s.MemoryPerCPU,
		"SLURM_GPUS_ON_NODE":  a.Devices,
		"SLURM_RESTART_COUNT": a.ID.Number,
	}
	for name, count := range setUnlessZero {
		if count > 0 {
			v[name] = strconv.Itoa(count)
		}
	}
	if l.elements != nil {
		v["SLURM_ARRAY_JOB_ID"] = strconv.FormatInt(a.ID.Job, 10)
		v["SLURM_ARRAY_TASK_ID"] = strconv.Itoa(l.elements[a.ID.Task])
		v["SLURM_ARRAY_TASK_COUNT"] = strconv.Itoa(len(l.elements))
		v["SLURM_ARRAY_TASK_STEP"] = strconv.Itoa(l.elementStep)
		v["SLURM_ARRAY_TASK_MIN"] = strconv.Itoa(l.elements[0])
		v["SLURM_ARRAY_TASK_MAX"] = strconv.Itoa(l.elements[len(l.elements)-1])
	}
	return v
}

// tasksPerNode deals out tasks evenly, with the remainder on the first nodes. No tasks means one on each.
func tasksPerNode(tasks, nodes int) []int {
	if tasks == 0 {
		tasks = nodes
	}
	counts := slices.Repeat([]int{tasks / nodes}, nodes)
	for i := range tasks % nodes {
		counts[i]++
	}
	return counts
}
