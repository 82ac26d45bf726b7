package explain

import (
	"fmt"
	"strconv"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// terms are the words in which a job was written: the fields of a job file, or sbatch's options.
type terms struct {
	queue, timeLimit, beginTime, selector, exclusion string
	nodes, requiredNodes, constraint                 string
}

var (
	jobFileTerms = terms{
		queue: "queue", timeLimit: "maxRunDuration", beginTime: "beginTime", selector: "nodeSelector", exclusion: "excludeNodes",
		nodes: "list of nodes", requiredNodes: "requiredNodes", constraint: "constraint",
	}
	sbatchTerms = terms{
		queue: "partition", timeLimit: "--time", beginTime: "--begin", selector: "--constraint", exclusion: "--exclude",
		nodes: "--nodelist", requiredNodes: "--nodelist", constraint: "--constraint",
	}
)

func (s Subject) isFromSbatch() bool { return s.Demand.Slurm != "" }

func (s Subject) terms() terms {
	if s.isFromSbatch() {
		return sbatchTerms
	}
	return jobFileTerms
}

// either picks the text for the way in which the job was written.
func (s Subject) either(forJobFile, forSbatch string) string {
	if s.isFromSbatch() {
		return forSbatch
	}
	return forJobFile
}

func (s Subject) queue(name string) string { return s.terms().queue + " " + name }

// maxNameBytes keeps the name that sbatch was given from filling a summary.
const maxNameBytes = 60

// Title is how a sentence begins with the job. The id of a job from sbatch is made up, so its number stands for it.
func (s Subject) Title() string {
	if !s.isFromSbatch() {
		return s.Name.ID
	}
	return fmt.Sprintf("job %d (%s)", s.Number, model.Truncate(slurmspec.Of(s.Demand).Name, maxNameBytes))
}

// reference is the shortest way in which a command names the job.
func (s Subject) reference() string {
	if s.hasDefaultScope() && !s.isFromSbatch() {
		return s.Name.ID
	}
	return strconv.FormatInt(s.Number, 10)
}

func (s Subject) hasDefaultScope() bool {
	return s.Name.Project == "default" && s.Name.Location == "local"
}

// taskNoun is what the job's author calls its tasks.
func (s Subject) taskNoun() string {
	switch {
	case !s.isFromSbatch():
		return "task"
	case slurmspec.Of(s.Demand).Array != "":
		return "element"
	}
	return "node"
}

// taskName is "task 3", or "element 77_30" in an array of sbatch's.
func (s Subject) taskName(task int) string {
	if element, isArray := slurmspec.Of(s.Demand).Element(task); isArray {
		return fmt.Sprintf("element %d_%d", s.Number, element)
	}
	return fmt.Sprint("task ", task)
}

// namesNoMemory reports whether the job is from sbatch without --mem, in a queue that has no default.
// It then reserves a token amount, which is never quoted.
func (s Subject) namesNoMemory() bool { return reservesTokenMemory(s.Demand) }

func reservesTokenMemory(d *model.Demand) bool {
	return d.Slurm != "" && d.Defaults.Memory && d.PerTask.MemoryMiB <= 1
}

// need is an amount that one or more of the job's tasks take. It says so if the user never wrote it.
func (s Subject) need(resource string, n int64) string {
	perTask := s.Demand.PerTask.Get(resource)
	switch {
	case !s.Demand.Defaults.Has(resource):
		return amount(resource, n)
	case resource == model.ResourceMemory && s.namesNoMemory():
		return "some memory"
	case s.Demand.Share.Of(resource) > 0:
		return amount(resource, n) + " (sized from " + s.Demand.Share.MachineType + ")"
	case n == perTask:
		return amount(resource, n) + " (the default)"
	}
	return amount(resource, n) + " (at the default of " + number(resource, perTask) + " a task)"
}
