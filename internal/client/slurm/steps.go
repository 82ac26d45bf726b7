package slurm

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// jobStep is a step with its job.
type jobStep struct {
	model.JobStep
	job *job
}

// steps has the batch step first. An attempt that has recorded none is its own step.
func (j *job) steps() (all []*jobStep) {
	if len(j.attempts) == 0 {
		return nil
	}
	first := slices.MinFunc(j.attempts, func(a, b model.Attempt) int { return a.Task - b.Task })
	from, _ := slices.BinarySearchFunc(j.Steps, first.Task, func(s model.JobStep, task int) int { return s.Task - task })
	for i := from; i < len(j.Steps) && j.Steps[i].Task == first.Task; i++ {
		if s := j.Steps[i]; s.Attempt == first.Number {
			if s.Outcome == nil && first.Outcome != nil { // its node was lost
				s.EndTime, s.Outcome = first.EndTime, first.Outcome
			}
			s.Name, s.Nodes = cmp.Or(s.Name, "runnable"+s.ID), cmp.Or(s.Nodes, j.nodeList())
			all = append(all, &jobStep{s, j})
		}
	}
	whole := model.JobStep{ID: "0", Name: j.name(), Nodes: j.nodeList(), StartTime: j.start, EndTime: j.end, Outcome: j.outcome}
	if j.Slurm.Name != "" {
		whole.ID, whole.Name, whole.Nodes, whole.Tasks, whole.Outcome = model.BatchStep, model.BatchStep, first.Node, 1, first.Outcome
	} else if all != nil {
		return all
	}
	return append([]*jobStep{{whole, j}}, all...)
}

func (s *jobStep) id() string { return s.job.id() + "." + s.ID }

func (s *jobStep) tasks() int64 { return cmp.Or(int64(s.Tasks), s.job.shares()) }

func (s *jobStep) cpus() int64 {
	if s.ID == model.BatchStep {
		return wholeCPUs(s.job.CPUMilli)
	}
	return cmp.Or(int64(s.CPUs), s.job.cpus())
}

func (s *jobStep) elapsed() time.Duration {
	return max(0, cmp.Or(s.EndTime, s.job.session.now).Truncate(time.Second).Sub(s.StartTime.Truncate(time.Second)))
}

func (s *jobStep) state() string {
	if s.Outcome == nil {
		return running
	} else if s.Outcome.ExitCode == model.ExitTimeout {
		return cancelled // the job is what has timed out
	}
	state, _ := ending(s.Outcome)
	return state
}

const allStepLetters = "bijluAMNPSU_"

func (s *session) stepFields() (f fields[jobStep]) {
	f.define("i stepid STEPID", (*jobStep).id).order = func(s *jobStep) float64 {
		number, err := strconv.Atoi(s.ID)
		if err != nil {
			number = 999 // the batch step comes last
		}
		task := append(slices.Clip(s.job.tasks), 0)[0]
		return float64(s.job.Number) + float64(task*1000+min(number, 999))/1e8
	}
	f.define("j stepname,name NAME", func(s *jobStep) string { return s.Name })
	f.define("P partition PARTITION", func(s *jobStep) string { return s.job.Queue })
	f.define("u username USER", func(s *jobStep) string { return s.job.Owner })
	f.number("U userid UID", func(s *jobStep) int64 { return s.job.account().uid })
	f.number("A numtasks TASKS", (*jobStep).tasks)
	f.number("- numcpus NUM_CPUS", func(s *jobStep) int64 { return int64(s.CPUs) })
	f.number("- jobid JOB_ID", func(s *jobStep) int64 { return s.job.rawID() })
	f.number("- arrayjobid ARRAY_JOB_ID", func(s *jobStep) int64 { return s.job.Number * int64(len(s.job.tasks)) })
	f.define("- arraytaskid ARRAY_TASK_ID", func(s *jobStep) string { return cmp.Or(s.job.indexList(), notGiven) })
	f.define("- stepstate STATE", (*jobStep).state)
	nodes := f.define("N nodes NODELIST", func(s *jobStep) string { return s.Nodes })
	nodes.uncut, nodes.kind = always, nodeList
	length(&f, "M timeused TIME", (*jobStep).elapsed)
	moment(&f, s, "S starttime START_TIME", func(s *jobStep) time.Time { return s.StartTime })
	f.define("- stdin STDIN", func(s *jobStep) string { return s.job.stdin() })
	f.define("- stdout STDOUT", func(s *jobStep) string { return orNull(s.job.stdout()) })
	f.define("- stderr STDERR", func(s *jobStep) string { return orNull(s.job.stderr()) })
	f.unset(unlimited, "l timelimit TIME_LIMIT")
	f.unset("0-0:0", "- cpufreq CPU_FREQ")
	f.unset(model.ClusterName, "- cluster CLUSTER")
	f.unset(null, `b tres-per-node TRES_PER_JOB; - tres-per-job,tres-per-step TRES_PER_STEP; - container CONTAINER; - containerid CONTAINERID;
		- cpus-per-tres CPUS_PER_TRES; - mem-per-tres MEM_PER_TRES; - network NETWORK; - resvports,resvport RESERVED_PORTS; - tres-bind TRES_BIND;
		- tres-freq TRES_FREQ; - tres-per-socket TRES_PER_SOCKET; - tres-per-task TRES_PER_TASK`)
	return f
}
