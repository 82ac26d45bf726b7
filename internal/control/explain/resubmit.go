package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// resubmission words all the changes of a job's own file or options as one action.
func (s Subject) resubmission(fixes []sched.Fix) string {
	var changes, dropped []string
	for _, f := range fixes {
		if f.Kind == sched.DropDependency {
			dropped = append(dropped, f.Name)
		} else if f.ChangesJob() {
			changes = append(changes, s.changeOfJob(f))
		}
	}
	changes = slices.Compact(changes) // One option of sbatch may stand for two fields.
	if len(dropped) > 0 {
		changes = append(changes, s.withoutDependency(dropped...))
	}
	action := s.submitAgain(list(changes, 0))
	// A hold that was put on after the submission does not pass to the new job.
	isHeld := slices.ContainsFunc(fixes, func(f sched.Fix) bool { return f.Kind == sched.Release })
	if isHeld && s.Demand.Hold {
		action += ", and release the new job with candor release"
	}
	return action
}

func (s Subject) submitAgain(change string) string {
	switch {
	case s.IsPreview:
		return "submit it " + change
	case s.IsUpstream:
		return "submit " + s.Title() + " again " + change + ", and then the jobs that wait for it"
	}
	return "submit it again " + change
}

func (s Subject) changeOfJob(f sched.Fix) string {
	switch {
	case f.Kind == sched.LowerRequest && s.isFromSbatch():
		return s.lowerOption(f)
	case f.Kind == sched.LowerRequest && (f.Key == model.ResourceCPU || f.Key == model.ResourceMemory):
		return fmt.Sprintf("with computeResource.%s at most %d", f.Key, f.To)
	case f.Kind == sched.LowerRequest:
		return fmt.Sprintf("with at most %d %s a task", f.To, f.Key)
	case f.Kind == sched.ShortenRun && s.isFromSbatch() && time.Duration(f.To) < time.Minute:
		return "without --time" // The partition's limit then applies, which is less than --time can say.
	case f.Kind == sched.ShortenRun:
		return s.either("with a maxRunDuration of at most "+model.Duration(f.To).Exact(), "with --time "+timeOption(time.Duration(f.To))+" or less")
	case f.Kind == sched.MoveToQueue:
		return s.either("with candor.queue set to ", "with -p ") + f.Name
	case f.Kind == sched.DropSelector && f.Key == "":
		return s.either("without candor.excludeNodes", "without --exclude")
	case f.Kind == sched.DropSelector:
		return s.either("without "+f.Key+" in candor.nodeSelector", "with another --constraint")
	case f.Kind == sched.DropNodes:
		return s.either("without candor.nodes", "without --nodelist")
	case f.Kind == sched.DropRequiredNodes:
		return s.either("without candor.requiredNodes", "without --nodelist")
	case f.Kind == sched.DropConstraint:
		return s.either("without candor.constraint", "without --constraint")
	case f.Kind == sched.DropExclusive:
		return s.either("without candor.exclusive", "without --exclusive")
	case f.Kind == sched.DropTopology:
		return "without candor.topologyKey"
	case f.Kind == sched.UseReservation && f.Name == "":
		return s.either("without a reservation in its allocationPolicy", "without --reservation")
	}
	return s.either("with allocationPolicy.instances[0].policy.reservation set to ", "with --reservation ") + f.Name
}

func (s Subject) withoutDependency(jobs ...string) string {
	named := list(jobs[:min(len(jobs), mostAlike)], len(jobs))
	return s.either("without waiting for "+verb(len(jobs), "job ", "jobs ")+named, "without "+named+" in --dependency")
}

// lowerOption names the option of sbatch that brings what the job takes on each node down to an amount.
func (s Subject) lowerOption(f sched.Fix) string {
	job := slurmspec.Of(s.Demand)
	cpus := max(1, s.request().CPUMilli/1000)
	copies := s.copiesOnANode()
	switch {
	case f.Key == model.ResourceMemory && job.MemoryPerCPU > 0 && f.To >= cpus:
		return fmt.Sprintf("with --mem-per-cpu %dM or less", f.To/cpus)
	case f.Key == model.ResourceMemory:
		return fmt.Sprintf("with --mem %dM or less", f.To)
	case f.Key != model.ResourceCPU:
		return fmt.Sprintf("with at most %d %s on each node, in its --gres or --gpus", f.To, f.Key)
	case f.To >= copies*1000:
		return fmt.Sprintf("with -c %d or fewer", f.To/1000/copies)
	}
	tasks := fmt.Sprintf("-n %d or fewer", max(1, f.To/1000)*int64(max(1, s.Demand.Gang)))
	if job.CPUsPerTask > 1 {
		return "with -c 1 and " + tasks
	}
	return "with " + tasks
}

// copiesOnANode is how many of sbatch's tasks (-n) share one of Candor's, which is a node of the allocation.
func (s Subject) copiesOnANode() int64 {
	if !s.isFromSbatch() {
		return 1
	}
	return max(1, s.Demand.PerTask.CPUMilli/1000/int64(max(1, slurmspec.Of(s.Demand).CPUsPerTask)))
}

// timeOption writes a value for --time. It rounds down to minutes, because sbatch rounds up.
func timeOption(d time.Duration) string {
	return fmt.Sprintf("%d:%02d:00", d/time.Hour, d%time.Hour/time.Minute)
}
