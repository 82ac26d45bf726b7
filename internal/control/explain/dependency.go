package explain

import (
	"fmt"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// Upstream is what is known of a job that another waits for. It is zero if that job simply runs.
type Upstream struct {
	// WrongResult is how the job is bound to end, if that will not meet the dependency.
	WrongResult model.JobState
	// Root is the job that keeps it waiting: itself, or one that it depends on at any depth.
	Root *sched.Job
	// Blockers are those of Root.
	Blockers []model.Blocker
}

// followedBlockers is like Blockers, but gives each pending dependency the reason why the other job does not end.
func (s Subject) followedBlockers(found []sched.Blocker, follow func(sched.Await) Upstream) []model.Blocker {
	return s.wordEach(found, func(b sched.Blocker) model.Blocker {
		worded := s.blocker(b)
		if await, ok := b.Detail.(sched.Await); ok && await.Result == "" {
			s.inherit(&worded, await, follow(await))
		}
		return worded
	})
}

func (s Subject) inherit(dependency *model.Blocker, await sched.Await, up Upstream) {
	if up.WrongResult != "" {
		s.foresee(dependency, await, up.WrongResult)
		return
	}
	if len(up.Blockers) == 0 {
		return
	}
	cause := Chief(up.Blockers)
	switch {
	case !s.sees(up.Root.Name.Project):
		cause = unseenCause(cause)
	case await.Or != nil:
		cause.Message = s.otherJob(up.Root.Name, up.Root.Number) + " is waiting: " + cause.Message
	case up.Root.Number != await.Number:
		link := model.Blocker{
			Code: model.DependencyPending, SlurmReason: slurmspec.Reason(model.DependencyPending),
			Message: "it depends in turn on " + s.otherJob(up.Root.Name, up.Root.Number) + ", which is waiting",
		}
		adopt(&link, cause)
		cause = link
	default:
		cause.Message = "that job is waiting: " + cause.Message
	}
	adopt(dependency, cause)
}

// adopt makes a blocker last exactly as long as its cause.
func adopt(b *model.Blocker, cause model.Blocker) {
	b.Causes = []model.Blocker{cause}
	b.WaitingHelps = cause.WaitingHelps
	b.ClearedBy = cause.ClearedBy
	b.Fix = cause.Fix
	b.Edit = cause.Edit
	b.Retries = cause.Retries
}

// unseenCause keeps of a blocker only whether waiting helps.
func unseenCause(b model.Blocker) model.Blocker {
	if b.WaitingHelps {
		return Transient(model.DependencyPending, "a job of another project has to start first")
	}
	return Stuck(model.DependencyPending, "a job of another project cannot start until someone acts", model.ByAdmin, "ask an admin to look at that job")
}

// foresee words a dependency on a job that is still live, though its result is settled.
func (s Subject) foresee(dependency *model.Blocker, await sched.Await, result model.JobState) {
	why := "one of its tasks has failed"
	if result == model.JobCancelled {
		why = "it has been cancelled, in whole or in part"
	}
	dependency.Message = fmt.Sprintf("%s was to %s, but %s", awaitedName(await.Dependency), endings[await.State], why)
	dependency.WaitingHelps = false
	dependency.ClearedBy = model.ByOwner
	dependency.Fix = s.submitAgain(s.withoutDependency(await.Job))
	if await.State == string(model.JobSucceeded) && !await.Fatal && result == model.JobFailed {
		dependency.Fix = "once it has ended, run: " + s.retryCommand(await.Dependency)
	}
}

var (
	endings = map[string]string{"SUCCEEDED": "succeed", "FAILED": "fail", "FINISHED": "finish", model.AwaitStart: "start"}
	results = map[model.JobState]string{model.JobSucceeded: "succeeded", model.JobFailed: "failed", model.JobCancelled: "was cancelled"}
)

func awaited(a sched.Await) string {
	name := awaitedName(a.Dependency)
	switch {
	case a.Or != nil:
		return eitherOf(a.Or)
	case a.Result != "":
		return fmt.Sprintf("%s was to %s, but it %s", name, endings[a.State], results[a.Result])
	case !a.Due.IsZero():
		return fmt.Sprintf("its delay of %s after the start of %s lasts until %s", a.Delay.Exact(), name, exactTime(a.Due))
	case a.Delay > 0:
		return fmt.Sprintf("%s has yet to start, and a delay of %s follows", name, a.Delay.Exact())
	case a.Pairing != nil && a.Part != nil:
		return "its counterpart, " + name + ", has yet to " + endings[a.State]
	}
	return name + " has yet to " + endings[a.State]
}

func awaitedName(d model.Dependency) string {
	switch {
	case d.Part == nil:
		return "job " + d.Job
	case d.OfArray:
		return fmt.Sprintf("element %d_%d", d.Number, d.Part.Index)
	case d.Part.Size > 1:
		return fmt.Sprintf("the gang of task %d of job %s", d.Part.Task, d.Job)
	}
	return fmt.Sprintf("task %d of job %s", d.Part.Task, d.Job)
}

// eitherOf words some alternatives, of which at least one may still be met.
func eitherOf(alternatives []sched.Await) string {
	const mostNamed = 4
	var open []string
	for _, a := range alternatives {
		if a.Result == "" {
			open = append(open, awaited(a))
		}
	}
	if len(open) == 1 {
		return open[0] + ", and its other dependencies are out of reach"
	}
	named := open[:min(len(open), mostNamed)]
	return fmt.Sprintf("any one of %d dependencies would do: %s", len(open), list(named, len(open)))
}

// cancelledBy says who has cancelled a job or a task, or else why it has cancelled itself.
func (s Subject) cancelledBy(user string) string {
	if user == "" && s.Demand.CancelsIfNever() {
		return " for a dependency that could no longer be met"
	}
	return prefixed(" by ", user)
}

// offerRetry makes a retry the fix of a dependency that was to succeed and did not. That spares
// submitting again all the jobs that wait.
func (s Subject) offerRetry(b *model.Blocker, await sched.Await) {
	mayBeDropped := await.Part != nil && await.Result == model.JobCancelled // A retry leaves out a task that was cancelled while it waited.
	switch {
	case await.Result == "" || await.State != string(model.JobSucceeded) || mayBeDropped:
	case await.Part != nil && s.lookup(await.Number) != nil:
		b.Fix = "once job " + await.Job + " has ended, run: " + s.retryCommand(await.Dependency)
	default:
		b.Fix = s.retryCommand(await.Dependency)
		b.Retries = &await.Dependency
	}
}

// retryCommand names the job as the dependency does, if that means the same on a command line.
func (s Subject) retryCommand(d model.Dependency) string {
	if s.hasDefaultScope() {
		return "candor retry " + d.Job
	}
	return fmt.Sprint("candor retry ", d.Number)
}

// RetriedJobs lists the jobs that the fixes of some blockers would retry.
func RetriedJobs(blockers []model.Blocker) (numbers []int64) {
	for _, b := range blockers {
		if b.Retries != nil {
			numbers = append(numbers, b.Retries.Number)
		}
	}
	return numbers
}

// WithdrawRetries replaces the fixes that would retry a job in vain. The map lacks the jobs that have been deleted.
func WithdrawRetries(blockers []model.Blocker, retriable map[int64]bool) {
	for i := range blockers {
		b := &blockers[i]
		if b.Retries == nil || retriable[b.Retries.Number] {
			continue
		}
		if _, exists := retriable[b.Retries.Number]; exists {
			b.Fix = "job " + b.Retries.Job + " cannot be retried, so run the command that made it again, and then submit the jobs that wait for it again"
		} else {
			b.Fix = "job " + b.Retries.Job + " has been deleted, so submit it again, and then the jobs that wait for it"
		}
		WithdrawRetries(b.Causes, retriable)
	}
}
