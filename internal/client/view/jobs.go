package view

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/openapi/client"
)

// JobTable is the table of jobs. It takes them one at a time, so that a long list is not kept twice.
type JobTable struct {
	table     *table
	fullNames bool
	now       time.Time
}

// NewJobTable returns a table that shows jobs by their ids or by their full names.
func NewJobTable(fullNames bool, now time.Time) *JobTable {
	return &JobTable{newTable("NUMBER", "JOB", "STATE", "SUCCEEDED", "RUNNING", "FAILED", "CREATED", "TIME", "REASON"), fullNames, now}
}

// Add adds a job that is older than those before it.
func (t *JobTable) Add(job client.JobSummary) {
	name := job.Name
	if !t.fullNames {
		name = JobID(name)
	}
	succeeded := strconv.Itoa(job.Tasks.Succeeded) + "/" + strconv.Itoa(Total(job.Tasks))
	t.table.addTexts(strconv.FormatInt(job.Number, 10), name, string(job.State), succeeded, strconv.Itoa(Live(job.Tasks)),
		strconv.Itoa(Failures(job.Tasks)), stamp(job.CreateTime, t.now), elapsed(job.StartTime, job.EndTime, t.now), reasonOf(job))
}

// String renders the table, with the newest job last.
func (t *JobTable) String() string {
	jobs := t.table.rows[1:]
	slices.Reverse(jobs)
	defer slices.Reverse(jobs)
	return t.table.String()
}

func isCancelled(job client.JobSummary) bool {
	return job.State == client.JobStateCancelled || job.State == client.JobStateCancellationInProgress
}

// reasonOf says what a job waits for, why it failed, or who cancelled it or some of its tasks.
func reasonOf(job client.JobSummary) string {
	switch {
	case job.CancelledBy == "":
		return job.Reason
	case isCancelled(job) || job.State == client.JobStateDeletionInProgress:
		return "cancelled by " + job.CancelledBy
	}
	return cmp.Or(job.Reason, "tasks cancelled by "+job.CancelledBy)
}

// Failures returns the number of tasks that failed. Google's count has those that a cancel stopped as well.
func Failures(c client.TaskCounts) int { return c.Failed - c.Cancelled }

// Live returns the number of tasks that hold resources on a node.
func Live(c client.TaskCounts) int { return c.Assigned + c.Running }

// Total returns the number of a job's tasks.
func Total(c client.TaskCounts) int {
	return c.Pending + Live(c) + c.Succeeded + c.Failed + c.Unexecuted
}

// TaskList is a job's tasks beside what each of them asks for.
type TaskList struct {
	Request  client.Resources `json:"request"`
	Defaults client.Defaults  `json:"defaults,omitzero"`
	Tasks    []Task           `json:"tasks"`
	// Elements names each task of an array of sbatch's, by its index.
	Elements []string `json:"-"`
}

func (l TaskList) nameOf(task int) string {
	if task < len(l.Elements) {
		return l.Elements[task]
	}
	return strconv.Itoa(task)
}

// Task is a task of Google's API with its attempts, the oldest first.
type Task struct {
	client.Task
	Index    int              `json:"index"`
	Attempts []client.Attempt `json:"attempts"`
}

// TaskCancelled is shown for a task that a cancel has stopped. Google's API has it as FAILED.
const TaskCancelled client.TaskState = "CANCELLED"

// ShownState is the task's state as a person should read it.
func (t Task) ShownState() client.TaskState {
	if t.Status.State == client.TaskStateFailed && len(t.Attempts) > 0 && wasCancelled(t.Attempts[len(t.Attempts)-1]) {
		return TaskCancelled
	}
	return t.Status.State
}

func wasCancelled(a client.Attempt) bool {
	return a.Outcome != nil && a.Outcome.Stopped == client.StopReasonCancelled
}

// earlierState describes an attempt that another has followed. It may have ended an earlier run of its job.
func earlierState(a client.Attempt) client.TaskState {
	switch {
	case a.State == client.TaskStatePending:
		return "RETRIED"
	case wasCancelled(a):
		return TaskCancelled
	}
	return a.State
}

// Tasks renders the table of tasks: a row for the latest attempt of each, or for
// every attempt.
func Tasks(list TaskList, everyAttempt bool, now time.Time) string {
	cpusHeader, askedCPUs := cpuAllowance(list.Request.CPUMilli, list.Defaults).suffixes()
	memoryHeader, askedMemory := memoryAllowance(list.Request.MemoryMib, list.Defaults).suffixes()
	t := newTable("TASK", "STATE", "ATTEMPT", "NODE", "EXIT", "TIME", "CPU-TIME", "CPUS-USED"+cpusHeader, "MEMORY-PEAK"+memoryHeader, "DEVICES", "CAUSE")
	for _, task := range list.Tasks {
		if len(task.Attempts) == 0 {
			t.add(list.nameOf(task.Index), task.Status.State, "", "", "", "", "", none+askedCPUs, none+askedMemory, "", "")
		}
		for i, a := range task.Attempts {
			state := task.ShownState()
			if i < len(task.Attempts)-1 {
				if !everyAttempt {
					continue
				}
				state = earlierState(a)
			}
			var outcome client.Outcome
			exit := ""
			if a.Outcome != nil {
				outcome = *a.Outcome
				if outcome.Stopped == "" {
					exit = strconv.Itoa(outcome.ExitCode)
				}
			}
			t.add(list.nameOf(task.Index), state, a.Attempt, a.Node, exit, elapsed(a.StartTime, a.EndTime, now), spanOf(a.Usage.CPUTime),
				coresText(busyCores(a))+askedCPUs, peakText(a.Usage.PeakMemoryBytes)+askedMemory, strings.Join(a.Devices, ","),
				cmp.Or(string(outcome.Cause), string(outcome.Stopped)))
		}
	}
	return t.String()
}

// Secrets renders the table of secrets, by the names that jobs use for them.
func Secrets(list client.SecretList, now time.Time) string {
	t := newTable("SECRET", "VERSION", "UPDATED")
	for _, secret := range list.Secrets {
		t.add(secret.Name, secret.Version, stamp(secret.UpdateTime, now))
	}
	return t.String()
}
