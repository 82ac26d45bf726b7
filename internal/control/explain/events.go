package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// Clients parse the first sentence of these events, so its words and spacing are
// Google's. What Candor has to add comes after it.

// JobChanged describes a change of a job's state. The verdict says why, if the job has failed.
func JobChanged(job model.JobName, from, to model.JobState, verdict string) string {
	text := fmt.Sprintf("Job state is set from %s to %s for job %s.", from, to, job)
	if to != model.JobFailed {
		return text
	}
	if !strings.HasPrefix(verdict, taskFailure) {
		verdict = "Job failed: " + sentence(verdict)
	}
	return text + verdict
}

const taskFailure = "Job failed due to task failure."

// TaskVerdict says why a job fails when one of its tasks has failed for good.
func TaskVerdict(location string, a *model.Attempt) string {
	google, ours := ending(location, a)
	return fmt.Sprintf(taskFailure+` Specifically, task with index %d failed due to the following task event: "%s"%s`, a.Task, google, ours)
}

// TaskChanged describes a change of a task's state within an attempt.
func TaskChanged(location string, a *model.Attempt, from, to model.TaskState) string {
	return fmt.Sprintf("Task state is updated from %s to %s on zones/%s/instances/%s", from, to, cmp.Or(a.Zone, location), a.Node)
}

// TaskEnded describes the end of an attempt.
func TaskEnded(location string, a *model.Attempt) string {
	google, ours := ending(location, a)
	return google + ours
}

// TaskRerun says who had a task run again after the attempt that had ended it.
func TaskRerun(location string, a *model.Attempt, by string) string {
	return TaskChanged(location, a, a.State, model.TaskPending) + ". Task is run again by " + by + "."
}

var googleCauses = map[int]string{
	model.ExitPreempted: "Spot VM preemption",
	model.ExitNodeLost:  "Batch no longer receives VM updates",
	model.ExitRebooted:  "VM is rebooted during task execution",
	model.ExitTimeout:   "task runs over the maximum runtime",
	model.ExitRecreated: "VM is recreated during task execution",
}

// ending describes the end of an attempt, in Google's sentence and in the one that Candor adds.
func ending(location string, a *model.Attempt) (google, ours string) {
	o := a.Outcome
	from := model.TaskRunning
	if a.StartTime.IsZero() {
		from = model.TaskAssigned
	}
	google = TaskChanged(location, a, from, a.State)
	if o.Succeeded() {
		return google + " with exit code 0.", ""
	}
	ours = " " + sentence(capitalize(Outcome(*o)))
	onVM := a.Zone != "" // Only a VM can be a Spot VM.
	switch cause := googleCauses[o.ExitCode]; {
	case o.Stopped != "":
		return google + ".", ours
	case o.Cause == model.CausePreempted && !onVM:
		google += " due to preemption"
	case cause != "":
		google += " due to " + cause
	}
	return fmt.Sprintf("%s with exit code %d.", google, o.ExitCode), ours
}

const waitEvent = "Job is waiting ("

// WaitEvent describes why a job waits. It takes the scheduler's blockers, and all of the job's in words.
func (s Subject) WaitEvent(found []sched.Blocker, worded []model.Blocker) string {
	var parts []string
	for _, b := range found {
		if limit, ok := b.Detail.(sched.LimitReached); ok && b.Code == model.QuotaExceeded {
			parts = append(parts, s.quotaEvent(b, limit))
		}
	}
	for _, b := range worded {
		text := waitEvent + string(b.Code) + "): " + b.Message
		for causes := b.Causes; len(causes) > 0; causes = causes[0].Causes {
			text += "; " + causes[0].Message
		}
		parts = append(parts, sentence(text))
	}
	if !WaitingHelps(worded) {
		parts = append(parts, "Waiting will not help.")
	}
	return strings.Join(parts, " ")
}

// NeverSatisfied is the verdict on a job whose dependency is out of reach.
func NeverSatisfied(a sched.Await) string { return awaited(a) }

// QueuedTooLong is the verdict on a job that has reached its queue's limit.
func QueuedTooLong(q model.Queue) string {
	return fmt.Sprintf("it started no task within the maxQueueDuration of queue %s, %s", q.Name, q.MaxQueueDuration.Exact())
}

// Preempted says for which job a task was stopped.
func (s Subject) Preempted(by *sched.Job) string {
	return fmt.Sprintf("the task was preempted for %s, which has priority %d, and is requeued without using a retry", s.otherJob(by.Name, by.Number), by.Demand.Priority)
}

// ImagePinned records which digest a job's tasks run.
func ImagePinned(image model.ResolvedImage, machine string) string {
	text := fmt.Sprintf("Image %s is %s for this job.", image.Name, image.Digest)
	if image.Caveat != "" {
		text += " " + sentence("That is the copy on "+machine+", because "+image.Caveat)
	}
	return text
}
