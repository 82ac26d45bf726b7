package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Summary is the whole answer in a sentence or two. The verdict is what the job's
// last event says, for a job that failed with no task to blame.
func Summary(id string, tasks model.TaskCounts, e *model.Explanation, verdict string) string {
	switch e.State {
	case model.JobSucceeded:
		return id + " succeeded" + retried(e.Failures)
	case model.JobFailed:
		return id + " failed: " + failed(tasks, e.Failures, verdict)
	case model.JobCancelled:
		return fmt.Sprintf("%s was cancelled, after %d of its %s had succeeded.", id, tasks.Succeeded, plural(tasks.Total(), "task"))
	case model.JobCancelling, model.JobDeleting:
		return fmt.Sprintf("%s is being stopped: %s yet to end.", id, plural(tasks.Live(), "task")+verb(tasks.Live(), " has", " have"))
	}
	switch {
	case len(e.Blockers) == 0 && tasks.Live() == 0:
		return id + " is about to start."
	case len(e.Blockers) == 0:
		return id + " is running: " + progress(tasks) + "."
	case tasks.Pending == 0:
		return id + " is running: " + progress(tasks) + ". But " + waiting(e.Blockers)
	case tasks.Live() == 0:
		return id + " is waiting: " + waiting(e.Blockers)
	}
	return id + " is running: " + progress(tasks) + ". The rest wait: " + waiting(e.Blockers)
}

// Stopping says that some tasks have been told to end, and how long they may take.
func Stopping(tasks int, grace time.Duration) string {
	return fmt.Sprintf("%s %s been told to stop, and %s a grace period of %s from SIGTERM to SIGKILL.",
		plural(tasks, "task"), verb(tasks, "has", "have"), verb(tasks, "has", "have"), formatDuration(model.Duration(grace)))
}

// CheckSummary is Summary for a job that has not been submitted.
func CheckSummary(blockers []model.Blocker) string {
	if len(blockers) == 0 {
		return "The job would be accepted, and would start now."
	}
	return "The job would be accepted, but would wait: " + waiting(blockers)
}

func waiting(blockers []model.Blocker) string {
	text := sentence(Chief(blockers).Message)
	if others := len(blockers) - 1; others > 0 {
		text += " It has " + plural(others, "more blocker") + "."
	}
	if !WaitingHelps(blockers) {
		text += " Waiting will not help."
	}
	return text
}

func progress(t model.TaskCounts) string {
	text := fmt.Sprintf("%d of %s running", t.Live(), plural(t.Total(), "task"))
	if t.Succeeded > 0 {
		text += fmt.Sprintf(", %d succeeded", t.Succeeded)
	}
	if t.Failed > 0 {
		text += fmt.Sprintf(", %d failed", t.Failed)
	}
	return text
}

func retried(failures []model.Failure) string {
	count := 0
	for _, f := range failures {
		count += f.Count
	}
	if count == 0 {
		return "."
	}
	return ", after " + plural(count, "failed attempt") + "."
}

func failed(t model.TaskCounts, failures []model.Failure, verdict string) string {
	if t.Failed == 0 || len(failures) == 0 {
		return sentence(verdict)
	}
	// A job of one task failed by that task's last attempt.
	if t.Total() == 1 {
		return sentence(slices.MaxFunc(failures, func(a, b model.Failure) int { return a.Attempt - b.Attempt }).Message)
	}
	return fmt.Sprintf("%d of %d tasks failed. In task %d, %s", t.Failed, t.Total(), failures[0].Task, sentence(failures[0].Message))
}
