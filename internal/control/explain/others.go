package explain

import (
	"fmt"
	"strings"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

func (s Subject) sees(project string) bool { return s.SeesAll || project == s.Name.Project }

func (s Subject) lookup(number int64) *sched.Job {
	if s.Lookup == nil {
		return nil
	}
	return s.Lookup(number)
}

// otherJob is the shortest name that tells another job from all others. Users of sbatch know jobs by their numbers.
func (s Subject) otherJob(name model.JobName, number int64) string {
	other := s.lookup(number)
	switch {
	case name == s.Name:
		return "this job"
	case !s.sees(name.Project):
		return "a job of another project"
	case other != nil && (s.isFromSbatch() || other.Demand.Slurm != ""):
		return fmt.Sprint("job ", number)
	case name.Parent() == s.Name.Parent():
		return name.ID
	}
	return name.String()
}

// described is another job with its owner and some facts, such as "train (ada, 8 CPUs)".
func (s Subject) described(name model.JobName, number int64, facts ...string) string {
	if other := s.lookup(number); other != nil && other.Owner != "" && name != s.Name {
		facts = append([]string{other.Owner}, facts...)
	}
	if len(facts) == 0 {
		return s.otherJob(name, number)
	}
	return s.otherJob(name, number) + " (" + strings.Join(facts, ", ") + ")"
}

// holders names the jobs that the reader may see, with how much of a resource each holds.
func (s Subject) holders(h sched.Holders, resource string) string {
	var names []string
	for _, holder := range h.Top {
		if !s.sees(holder.Job.Project) {
			continue
		}
		facts := []string{s.held(holder, resource)}
		if holder.Stopping {
			facts = append(facts, "within its grace period")
		}
		names = append(names, s.described(holder.Job, holder.Number, facts...))
	}
	if len(names) == 0 && h.Jobs > 0 {
		return plural(h.Jobs, "other job")
	}
	return list(names, h.Jobs)
}

func (s Subject) held(holder sched.Holder, resource string) string {
	if resource != model.ResourceMemory {
		return amount(resource, holder.Amount)
	}
	switch other := s.lookup(holder.Number); {
	case other == nil || !other.Demand.Defaults.Memory:
		return number(resource, holder.Amount)
	case reservesTokenMemory(&other.Demand):
		return "no --mem"
	}
	return number(resource, holder.Amount) + " by default"
}

// rival is a job that goes first, with its size. Its priority is given only if it differs.
func (s Subject) rival(r sched.Rival) string {
	if !s.sees(r.Job.Project) {
		return s.otherJob(r.Job, r.Number)
	}
	var facts []string
	if other := s.lookup(r.Number); other != nil {
		facts = append(facts, size(other))
	}
	if r.Priority != s.Demand.Priority {
		facts = append(facts, fmt.Sprint("priority ", r.Priority))
	}
	return s.described(r.Job, r.Number, facts...)
}

// size is a job's waiting tasks by their scarcest resource, such as "2 tasks of 8 nvidia-l4".
func size(j *sched.Job) string {
	var text string
	for resource, n := range j.Demand.PerTask.All() {
		text = amount(resource, n)
		if j.Demand.Defaults.Has(resource) {
			text += " by default"
		}
		break
	}
	if j.Pending > 1 {
		return plural(j.Pending, "task") + " of " + text
	}
	return text
}

func (s Subject) behind(d sched.Behind) string {
	switch {
	case d.HeldFor && d.Until.After(s.Now) && d.GapEnd.IsZero():
		return fmt.Sprintf("the free room is held for %s, which is to start by %s", s.rival(d.First[0]), formatTime(d.Until, s.Now))
	case d.HeldFor && d.Until.After(s.Now) && d.GapEnd.Before(d.Until):
		return fmt.Sprintf("the free room is held for %s, which is to start by %s, and for other jobs; a %s that ends before %s would let this job in",
			s.rival(d.First[0]), formatTime(d.Until, s.Now), s.terms().timeLimit, formatTime(d.GapEnd, s.Now))
	case d.HeldFor && d.Until.After(s.Now):
		return fmt.Sprintf("the free room is held for %s, which is to start by %s; a %s that ends before then would let this job in",
			s.rival(d.First[0]), formatTime(d.Until, s.Now), s.terms().timeLimit)
	case d.HeldFor:
		return "the free room is held for " + s.rival(d.First[0]) + ", which goes first"
	case len(d.First) == 0:
		return "other jobs are ahead of it"
	}
	var names []string
	for _, rival := range d.First {
		if s.sees(rival.Job.Project) {
			names = append(names, s.rival(rival))
		}
	}
	text := plural(d.Jobs, "job") + verb(d.Jobs, " is", " are") + " ahead of it"
	if d.AtLeast {
		text = "at least " + text
	}
	if len(names) > 0 {
		text += ": " + list(names, d.Jobs)
	}
	return text
}
