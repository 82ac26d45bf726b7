package model

// JobState is Google's name for a job's state.
type JobState string

// The states of a job.
const (
	JobQueued     JobState = "QUEUED"
	JobScheduled  JobState = "SCHEDULED"
	JobRunning    JobState = "RUNNING"
	JobSucceeded  JobState = "SUCCEEDED"
	JobFailed     JobState = "FAILED"
	JobDeleting   JobState = "DELETION_IN_PROGRESS"
	JobCancelling JobState = "CANCELLATION_IN_PROGRESS"
	JobCancelled  JobState = "CANCELLED"
)

// Finished reports whether the job has reached its result.
func (s JobState) Finished() bool {
	return s == JobSucceeded || s == JobFailed || s == JobCancelled
}

// Active reports whether the job may still start tasks.
func (s JobState) Active() bool {
	return s == JobQueued || s == JobScheduled || s == JobRunning
}

// TaskState is Google's name for a task's state.
type TaskState string

// The states of a task.
const (
	TaskPending    TaskState = "PENDING"
	TaskAssigned   TaskState = "ASSIGNED"
	TaskRunning    TaskState = "RUNNING"
	TaskSucceeded  TaskState = "SUCCEEDED"
	TaskFailed     TaskState = "FAILED"
	TaskUnexecuted TaskState = "UNEXECUTED"
)

// TaskCounts is how many of a job's tasks are in each state.
type TaskCounts struct {
	Pending    int `json:"pending"`
	Assigned   int `json:"assigned"`
	Running    int `json:"running"`
	Succeeded  int `json:"succeeded"`
	Failed     int `json:"failed"`
	Unexecuted int `json:"unexecuted"`
	// Cancelled is how many of Failed were stopped by a cancel. Google's API has no state for them.
	Cancelled int `json:"cancelled"`
}

// Move counts n tasks as having gone from one state to another.
func (c *TaskCounts) Move(from, to TaskState, n int) {
	*c.of(from) -= n
	*c.of(to) += n
}

// Live returns the number of tasks that hold resources on a node.
func (c TaskCounts) Live() int { return c.Assigned + c.Running }

// Failures returns the number of tasks that failed without being cancelled.
func (c TaskCounts) Failures() int { return c.Failed - c.Cancelled }

// Total returns the number of tasks in the job.
func (c TaskCounts) Total() int {
	return c.Pending + c.Live() + c.Succeeded + c.Failed + c.Unexecuted
}

func (c *TaskCounts) of(s TaskState) *int {
	switch s {
	case TaskPending:
		return &c.Pending
	case TaskAssigned:
		return &c.Assigned
	case TaskRunning:
		return &c.Running
	case TaskSucceeded:
		return &c.Succeeded
	case TaskFailed:
		return &c.Failed
	case TaskUnexecuted:
		return &c.Unexecuted
	}
	panic("unknown task state " + s)
}
