package slurm

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// jobStep is a step with its job.
type jobStep struct {
	model.JobStep
	job     *job
	usage   model.Usage
	isWhole bool // it stands for all that ran on its nodes
}

// steps lists the steps of the job's first task. An sbatch job begins with its batch step, and an allocation
// has only those of srun. Any other job that has recorded no steps is shown as a single step.
func (j *job) steps() []*jobStep {
	if len(j.attempts) == 0 {
		return nil
	}
	first := slices.MinFunc(j.attempts, byTask)
	recorded := j.recordedSteps(&first)
	if j.hasScript() {
		batch := model.JobStep{
			ID: slurmspec.BatchStep, Name: slurmspec.BatchStep, Nodes: first.Node, Tasks: 1, StartTime: j.start, EndTime: j.end, Outcome: first.Outcome,
		}
		return append([]*jobStep{{JobStep: batch, job: j, usage: first.Usage, isWhole: true}}, recorded...)
	}
	if recorded != nil || j.Slurm.Allocation {
		return recorded
	}
	whole := model.JobStep{ID: "0", Name: j.name(), Nodes: j.nodeList(), StartTime: j.start, EndTime: j.end, Outcome: j.outcome}
	return []*jobStep{{JobStep: whole, job: j, usage: j.usage(), isWhole: true}}
}

func (j *job) recordedSteps(attempt *model.Attempt) (all []*jobStep) {
	from, _ := slices.BinarySearchFunc(j.Steps, attempt.Task, func(s model.JobStep, task int) int { return s.Task - task })
	for _, s := range j.Steps[from:] {
		if s.Task != attempt.Task {
			break
		}
		if s.Attempt != attempt.Number {
			continue
		}
		var usage model.Usage
		if s.Outcome != nil {
			usage = s.Outcome.Usage
		}
		if s.Outcome == nil && attempt.Outcome != nil { // the node was lost before it reported the step's end
			s.EndTime = attempt.EndTime
			s.Outcome = attempt.Outcome
		}
		s.Name = cmp.Or(s.Name, "runnable"+s.ID)
		s.Nodes = cmp.Or(s.Nodes, j.nodeList())
		all = append(all, &jobStep{JobStep: s, job: j, usage: usage})
	}
	return all
}

func (s *jobStep) id() string { return s.job.id() + "." + s.ID }

func (s *jobStep) tasks() int64 { return cmp.Or(int64(s.Tasks), s.job.shares()) }

func (s *jobStep) cpus() int64 {
	if s.ID == slurmspec.BatchStep {
		first := slices.MinFunc(s.job.attempts, byTask)
		return wholeCPUs(s.job.milliHeldBy(&first))
	}
	return cmp.Or(int64(s.CPUs), s.job.cpus())
}

func (s *jobStep) elapsed() time.Duration {
	return max(0, cmp.Or(s.EndTime, s.job.session.now).Truncate(time.Second).Sub(s.StartTime.Truncate(time.Second)))
}

func (s *jobStep) state() string {
	if s.Outcome == nil {
		return running
	}
	if s.Outcome.ExitCode == model.ExitTimeout {
		return cancelled // in Slurm it is the job that times out, and its steps are cancelled
	}
	if s.Outcome.Signal == "SIGKILL" && s.job.isFromSbatch() && !s.isWhole { // This is how scancel ends a step.
		return cancelled
	}
	state, _ := ending(s.Outcome)
	return state
}

// allStepLetters are the fields of %all for steps.
const allStepLetters = "bijluAMNPSU_"

func (s *session) stepFields() (f fields[jobStep]) {
	f.define("i stepid STEPID", (*jobStep).id).order = func(s *jobStep) float64 {
		number, err := strconv.Atoi(s.ID)
		if err != nil {
			number = 999 // the batch step comes last
		}
		return float64(s.job.Number) + float64(s.job.firstTask()*1000+min(number, 999))/1e8
	}
	f.define("j stepname,name NAME", func(s *jobStep) string { return s.Name })
	f.define("P partition PARTITION", func(s *jobStep) string { return s.job.Queue })
	f.define("u username USER", func(s *jobStep) string { return s.job.Owner })
	f.number("U userid UID", func(s *jobStep) int64 { return s.job.account().uid })
	f.number("A numtasks TASKS", (*jobStep).tasks)
	f.number("- numcpus NUM_CPUS", func(s *jobStep) int64 { return int64(s.CPUs) })
	f.number("- jobid JOB_ID", func(s *jobStep) int64 { return s.job.rawID() })
	f.number("- arrayjobid ARRAY_JOB_ID", func(s *jobStep) int64 { return s.job.Number * int64(s.job.members.Len()) })
	f.define("- arraytaskid ARRAY_TASK_ID", func(s *jobStep) string { return cmp.Or(s.job.indexList(), notGiven) })
	f.define("- stepstate STATE", (*jobStep).state)
	nodes := f.define("N nodes NODELIST", func(s *jobStep) string { return s.Nodes })
	nodes.uncut = always
	nodes.kind = nodeList
	length(&f, "M timeused TIME", (*jobStep).elapsed)
	moment(&f, s, "S starttime START_TIME", func(s *jobStep) time.Time { return s.StartTime })
	f.define("- stdin STDIN", func(s *jobStep) string { return s.job.stdin() })
	f.define("- stdout STDOUT", func(s *jobStep) string { return orNull(s.job.stdout()) })
	f.define("- stderr STDERR", func(s *jobStep) string { return orNull(s.job.stderr()) })
	f.unset(unlimited, "l timelimit TIME_LIMIT")
	f.unset("0-0:0", "- cpufreq CPU_FREQ")
	f.unset(slurmspec.ClusterName, "- cluster CLUSTER")
	f.unset(null, `b tres-per-node TRES_PER_JOB; - tres-per-job,tres-per-step TRES_PER_STEP; - container CONTAINER; - containerid CONTAINERID;
		- cpus-per-tres CPUS_PER_TRES; - mem-per-tres MEM_PER_TRES; - network NETWORK; - resvports,resvport RESERVED_PORTS; - tres-bind TRES_BIND;
		- tres-freq TRES_FREQ; - tres-per-socket TRES_PER_SOCKET; - tres-per-task TRES_PER_TASK`)
	return f
}
