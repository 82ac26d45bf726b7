package model

import "time"

// JobRecords are jobs with their tasks' attempts. Jobs that are alike share one request, which keeps the list small.
type JobRecords struct {
	Requests      []JobRequest `json:"requests"`
	Jobs          []JobRecord  `json:"jobs"`
	NextPageToken string       `json:"nextPageToken,omitempty"`
}

// JobRequest is who asked for what. It is comparable, so that jobs can share one.
type JobRequest struct {
	Project       string    `json:"project"`
	Location      string    `json:"location"`
	Owner         string    `json:"owner"`
	UnixUser      string    `json:"unixUser,omitempty"` // as in Demand
	Queue         string    `json:"queue"`
	Priority      int       `json:"priority,omitempty"`
	TaskCount     int       `json:"taskCount"`
	Parallelism   int       `json:"parallelism"`
	GangSize      int       `json:"gangSize,omitempty"`
	Gang          int       `json:"gang,omitempty"`
	TasksPerNode  int       `json:"tasksPerNode,omitempty"`
	CPUMilli      int64     `json:"cpuMilli"`
	MemoryMiB     int64     `json:"memoryMib"`
	Defaults      Defaults  `json:"defaults,omitzero"`
	Devices       string    `json:"devices,omitempty"`  // as RESOURCE=COUNT, with commas between
	TimeLimit     Duration  `json:"timeLimit,omitzero"` // its own, or else its queue's
	BeginTime     time.Time `json:"beginTime,omitzero"`
	NodeSelector  string    `json:"nodeSelector,omitempty"` // as KEY=VALUE, with commas between
	ExcludeNodes  string    `json:"excludeNodes,omitempty"`
	Nodes         string    `json:"nodes,omitempty"`
	RequiredNodes string    `json:"requiredNodes,omitempty"`
	Constraint    string    `json:"constraint,omitempty"`
	Exclusive     bool      `json:"exclusive,omitempty"`
	OtherQueues   string    `json:"otherQueues,omitempty"` // with commas between
	Nice          int       `json:"nice,omitempty"`
	Deadline      time.Time `json:"deadline,omitzero"`
	AfterAny      bool      `json:"afterAny,omitempty"`
	CancelIfNever bool      `json:"cancelIfNever,omitempty"` // as any of its dependencies says
	Reservation   string    `json:"reservation,omitempty"`
	Profile       string    `json:"profile,omitempty"`
	Slurm         RawJSON   `json:"slurm,omitempty"` // as in Demand
}

// JobRecord is how far a job has come.
type JobRecord struct {
	Number  int64    `json:"number"`
	ID      string   `json:"id"`
	Request int      `json:"request,omitempty"` // an index into requests
	State   JobState `json:"state"`
	Held    bool     `json:"held,omitempty"`
	Created int64    `json:"created"`          // in Unix seconds
	Ended   int64    `json:"ended,omitempty"`  // in Unix seconds
	Reason  string   `json:"reason,omitempty"` // what it waits for, as a code of Slurm's

	Waiting   string    `json:"waiting,omitempty"`   // the pending tasks, such as 2-9
	Abandoned string    `json:"abandoned,omitempty"` // the tasks that will not run
	Missed    string    `json:"missed,omitempty"`    // those of them that could no longer end by the deadline
	Awaits    []Awaited `json:"awaits,omitempty"`
	Attempts  []Attempt `json:"attempts,omitempty"` // the latest of each other task
	Stopping  []int     `json:"stopping,omitempty"` // the tasks that have been told to end
	Steps     []JobStep `json:"steps,omitempty"`
}

// Awaited is a dependency that has not been met.
type Awaited struct {
	Job      int64    `json:"job"`
	State    string   `json:"state"`
	Never    bool     `json:"never,omitempty"`
	Delay    Duration `json:"delay,omitzero"`
	Element  *int     `json:"element,omitempty"` // the index of the one element that is waited for
	EachTask bool     `json:"eachTask,omitempty"`
	OfArray  bool     `json:"ofArray,omitempty"`
}
