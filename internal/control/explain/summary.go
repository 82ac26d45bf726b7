package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Standing is what a summary needs of a job's record.
type Standing struct {
	Tasks       model.TaskCounts
	Dropped     int // how many tasks were cancelled while they waited
	CancelledBy string
	// Verdict is what the job's last event says, if it has failed.
	Verdict string
	// MissedDeadline says that the tasks in question were given up for the job's deadline.
	MissedDeadline bool
	// Stopped is an attempt that Candor stopped and could not run again, if the job has one.
	Stopped *model.Attempt
}

// Summarize gives an explanation its summary, and marks the blockers and the failure that it quotes.
func (s Subject) Summarize(e *model.Explanation, job Standing) {
	e.Summary = s.Title() + " " + s.predicate(e, job)
}

func (s Subject) predicate(e *model.Explanation, job Standing) string {
	tasks := job.Tasks
	switch e.State {
	case model.JobSucceeded:
		return "succeeded" + retried(e.Failures) + "."
	case model.JobFailed:
		return "failed: " + s.failed(e.Failures, job)
	case model.JobCancelled:
		return "was cancelled" + s.cancelledBy(job.CancelledBy) + s.achieved(tasks) + "."
	case model.JobCancelling, model.JobDeleting:
		return fmt.Sprintf("is being stopped%s: %s yet to end.", prefixed(" by ", job.CancelledBy), plural(tasks.Live(), s.countedNoun())+verb(tasks.Live(), " has", " have"))
	}
	isPrefetched := e.State == model.JobQueued && tasks.Assigned > 0
	switch {
	case len(e.Blockers) == 0 && (tasks.Live() == 0 || isPrefetched):
		return "is about to start."
	case len(e.Blockers) == 0:
		return "is running" + s.progress(job) + "."
	case tasks.Pending == 0:
		return "is running" + s.progress(job) + ". But " + rootCause(e.Blockers) + "."
	case tasks.Live() == 0:
		return "is waiting" + waiting(e.Blockers)
	}
	return "is running" + s.progress(job) + ". The rest wait" + waiting(e.Blockers)
}

// Stopping says that some tasks have been told to end, and how long they may take.
func Stopping(tasks int, grace time.Duration, mayStoreOutputs bool) string {
	text := fmt.Sprintf("%s %s been told to stop, and %s a grace period of %s from SIGTERM to SIGKILL.",
		plural(tasks, "task"), verb(tasks, "has", "have"), verb(tasks, "has", "have"), formatGrace(grace))
	if mayStoreOutputs {
		text += " Any outputs are stored after that, unless the job is deleted."
	}
	return text
}

func formatGrace(grace time.Duration) string {
	if grace == 0 {
		return "0s"
	}
	return model.Duration(grace).Exact()
}

// SummarizeCheck is Summarize for a job that has not been submitted.
func SummarizeCheck(e *model.Explanation) {
	e.Summary = "The job would be accepted, and would start now."
	if len(e.Blockers) > 0 {
		e.Summary = "The job would be accepted, but would wait" + waiting(e.Blockers)
	}
}

// waiting ends a sentence which has said that something waits.
func waiting(blockers []model.Blocker) string {
	if WaitingHelps(blockers) {
		return ": " + sentence(rootCause(blockers))
	}
	return ", and waiting will not help: " + sentence(rootCause(blockers))
}

// rootCause follows the chief blocker down to its root, and marks the blockers on the way.
func rootCause(blockers []model.Blocker) string {
	b := &blockers[chiefIndex(blockers)]
	text := b.Message
	separator := ", because "
	for {
		b.InSummary = true
		at := bindingCause(b)
		if at < 0 {
			return text
		}
		b.Causes = slices.Clone(b.Causes) // Dependencies with one root share their causes.
		b = &b.Causes[at]
		text = strings.TrimSuffix(text, ".") + separator + b.Message
		separator = ": "
	}
}

// bindingCause finds the cause without which a blocker would not hold, or returns -1.
func bindingCause(b *model.Blocker) int {
	return slices.IndexFunc(b.Causes, func(cause model.Blocker) bool {
		return !cause.Optional && cause.WaitingHelps == b.WaitingHelps
	})
}

func (s Subject) progress(job Standing) string {
	t := job.Tasks
	if t.Total() == 1 || t.Live() == t.Total() && s.taskNoun() == "node" {
		return ""
	}
	text := fmt.Sprintf(": %d of %s running", t.Live(), plural(t.Total(), s.countedNoun()))
	if t.Succeeded > 0 {
		text += fmt.Sprintf(", %d succeeded", t.Succeeded)
	}
	if t.Failures() > 0 {
		text += fmt.Sprintf(", %d failed", t.Failures())
	}
	if cancelled := t.Cancelled + job.Dropped; cancelled > 0 {
		text += fmt.Sprintf(", %d cancelled", cancelled)
	}
	return text
}

// achieved says how far a job had got when it was cancelled.
func (s Subject) achieved(t model.TaskCounts) string {
	if t.Total() == 1 || t.Succeeded+t.Failures() == 0 {
		return ""
	}
	text := fmt.Sprintf(", after %d of its %s had succeeded", t.Succeeded, plural(t.Total(), s.countedNoun()))
	if t.Failures() > 0 {
		text += fmt.Sprintf(" and %d had failed", t.Failures())
	}
	return text
}

func retried(failures []model.Failure) string {
	count := 0
	for _, f := range failures {
		count += f.Count
	}
	if count == 0 {
		return ""
	}
	return ", after " + plural(count, "failed attempt")
}

// failed blames the failure that ended the job. One that was followed by another attempt ended nothing.
func (s Subject) failed(failures []model.Failure, job Standing) string {
	var task int
	var message string
	switch at := slices.IndexFunc(failures, func(f model.Failure) bool { return f.Final > 0 }); {
	case job.Verdict != "" && !strings.HasPrefix(job.Verdict, taskFailure):
		if at >= 0 && failures[at].Message == job.Verdict { // The task was stopped for the job's own failure.
			failures[at].InSummary = true
		}
		return sentence(job.Verdict)
	case at >= 0:
		failures[at].InSummary = true
		task = failures[at].Task
		message = failures[at].Message
	case job.Stopped != nil:
		task = job.Stopped.Task
		message = s.outcome(*job.Stopped.Outcome)
	default:
		return sentence(job.Verdict)
	}
	// The tasks of a gang fail together, so their count says nothing.
	switch t := job.Tasks; {
	case t.Total() == 1 || s.taskNoun() == "node":
		return sentence(message)
	case s.Demand.GangSize > 0:
		return fmt.Sprintf("in %s, %s", s.taskName(task), sentence(message))
	case s.Demand.IsGang():
		return fmt.Sprintf("in %s, %s That stopped the other tasks of its gang.", s.taskName(task), sentence(message))
	default:
		return fmt.Sprintf("%d of %s failed. In %s, %s", t.Failures(), plural(t.Total(), s.taskNoun()), s.taskName(task), sentence(message))
	}
}

// SummarizeTask is Summarize for one task, whose latest attempt is nil if it has had none.
// The explanation has that task's failures only.
func (s Subject) SummarizeTask(e *model.Explanation, job Standing, task int, state model.TaskState, latest *model.Attempt) {
	name := s.taskName(task) + " of " + s.Title()
	if s.taskNoun() == "element" {
		name = s.taskName(task)
	}
	e.Summary = name + " " + s.predicateOfTask(e, job, state, latest)
}

func (s Subject) predicateOfTask(e *model.Explanation, job Standing, state model.TaskState, latest *model.Attempt) string {
	cancelled := "was cancelled" + s.cancelledBy(job.CancelledBy)
	switch {
	case state == model.TaskPending && len(e.Blockers) > 0:
		return "is waiting" + waiting(e.Blockers)
	case state == model.TaskPending:
		return "is about to start."
	case state == model.TaskUnexecuted && job.MissedDeadline:
		return "did not run: " + sentence(job.Verdict)
	case state == model.TaskUnexecuted && job.CancelledBy == "" && s.Demand.CancelsIfNever():
		return cancelled + "."
	case state == model.TaskUnexecuted && e.State == model.JobFailed && job.CancelledBy == "":
		return "did not run, because its job has failed."
	case state == model.TaskUnexecuted || latest == nil:
		return cancelled + " while it waited."
	case state == model.TaskSucceeded:
		return "succeeded" + retried(e.Failures) + "."
	case latest.Outcome == nil:
		return "is running on " + latest.Node + "."
	case latest.Outcome.Stopped == model.StopCancelled:
		return cancelled + "."
	}
	if len(e.Failures) > 0 && e.Failures[0].Final > 0 {
		e.Failures[0].InSummary = true
	}
	return "failed: " + sentence(s.outcome(*latest.Outcome))
}

// countedNoun is taskNoun for a count of tasks, of which an element of several nodes has more than one.
func (s Subject) countedNoun() string {
	if s.isFromSbatch() && s.Demand.GangSize > 1 {
		return "node"
	}
	return s.taskNoun()
}
