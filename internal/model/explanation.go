package model

import "time"

// Code is a stable name for what keeps a job from starting.
type Code string

// The codes of blockers.
const (
	InsufficientResources    Code = "INSUFFICIENT_RESOURCES"
	NeverFits                Code = "NEVER_FITS"
	GangUnschedulable        Code = "GANG_UNSCHEDULABLE"
	NodeSelectorMismatch     Code = "NODE_SELECTOR_MISMATCH"
	NodeUnavailable          Code = "NODE_UNAVAILABLE"
	DeviceUnhealthy          Code = "DEVICE_UNHEALTHY"
	Priority                 Code = "PRIORITY"
	DependencyPending        Code = "DEPENDENCY"
	DependencyNeverSatisfied Code = "DEPENDENCY_NEVER_SATISFIED"
	Held                     Code = "HELD"
	BeginTime                Code = "BEGIN_TIME"
	ParallelismLimit         Code = "PARALLELISM_LIMIT"
	TopologyUnsatisfied      Code = "TOPOLOGY_UNSATISFIED"
	QueueLimit               Code = "QUEUE_LIMIT"
	QueueClosed              Code = "QUEUE_CLOSED"
	QuotaExceeded            Code = "QUOTA_EXCEEDED"
	ReservationUnavailable   Code = "RESERVATION_UNAVAILABLE"
	Maintenance              Code = "MAINTENANCE"
	CloudStockout            Code = "CLOUD_STOCKOUT"
	MachineStarting          Code = "MACHINE_STARTING"
	NotPermitted             Code = "NOT_PERMITTED"
)

// Actor is who or what can clear a blocker.
type Actor string

// The actors.
const (
	ByTime  Actor = "TIME"
	ByOwner Actor = "OWNER"
	ByAdmin Actor = "ADMIN"
)

// Explanation answers why a job waits and why its tasks failed.
type Explanation struct {
	Job      string    `json:"job"`
	State    JobState  `json:"state"`
	Summary  string    `json:"summary"`
	Blockers []Blocker `json:"blockers"`
	Failures []Failure `json:"failures"`
	History  []Wait    `json:"history"`
	// MoreFailures is how many rarer kinds of failure are not listed.
	MoreFailures int `json:"moreFailures,omitempty"`

	Estimate *Estimate `json:"estimate,omitempty"` // set while there are blockers
	// Remedies are alternatives, the best first. Each was tried on a copy of the cluster.
	Remedies []Remedy `json:"remedies,omitempty"`
}

// Estimate says when a job will start, or why that cannot be known.
type Estimate struct {
	StartTime time.Time `json:"startTime,omitzero"`
	Message   string    `json:"message"`
}

// Remedy is some steps that were tried together.
type Remedy struct {
	Steps  []Step `json:"steps"`
	Starts bool   `json:"starts"` // the job started once they were taken
	// ThenWaits says that it did not start, but that only blockers were left which pass with time.
	ThenWaits bool `json:"thenWaits,omitempty"`
	// Remaining has the messages of the blockers that were left, if it did not.
	Remaining []string `json:"remaining,omitempty"`
}

// Step is something to do, then a command to run; either may be absent.
type Step struct {
	By      Actor  `json:"by"`
	Action  string `json:"action,omitempty"`
	Command string `json:"command,omitempty"`
	// Edit is what Command does, if it changes the cluster file.
	Edit *ClusterEdit `json:"edit,omitempty"`
}

// Check answers whether a job that would be accepted would start now.
type Check struct {
	StartsNow   bool        `json:"startsNow"`
	Notes       []string    `json:"notes"` // the events that submitting it would add
	Explanation Explanation `json:"explanation"`
}

// Blocker is one thing that keeps a job's tasks from starting. Needed and
// Available come with Resource, in its unit.
type Blocker struct {
	Code         Code      `json:"code"`
	SlurmReason  string    `json:"slurmReason"`
	Message      string    `json:"message"`
	Resource     string    `json:"resource,omitempty"`
	Needed       *float64  `json:"needed,omitempty"`
	Available    *float64  `json:"available,omitempty"`
	Nodes        int       `json:"nodes,omitempty"` // how many it rules out
	WaitingHelps bool      `json:"waitingHelps"`
	ClearedBy    Actor     `json:"clearedBy"`
	Fix          string    `json:"fix,omitempty"` // a command, or what to change
	Causes       []Blocker `json:"causes,omitempty"`
	// Edit is what Fix does, if it is a command that changes the cluster file.
	Edit *ClusterEdit `json:"edit,omitempty"`
	// Optional marks a cause that need not be cleared, though clearing it would help.
	Optional  bool `json:"optional,omitempty"`
	InSummary bool `json:"inSummary,omitempty"`
	// Retries is set if Fix would retry the job of a dependency.
	Retries *Dependency `json:"-"`
}

// Failure stands for Count attempts that failed alike. It describes the first that ended
// its task, or else the first of all.
type Failure struct {
	Task     int      `json:"task"`
	Attempt  int      `json:"attempt"`
	Runnable *int     `json:"runnable,omitempty"`
	Node     string   `json:"node"`
	ExitCode int      `json:"exitCode"`
	Cause    Cause    `json:"cause"`
	Limit    string   `json:"limit,omitempty"` // "2s", or "64MiB" for memory
	Peak     string   `json:"peak,omitempty"`  // "71MiB"
	Elapsed  Duration `json:"elapsed,omitzero"`
	Message  string   `json:"message"`
	Pattern  string   `json:"pattern,omitempty"` // what they have in common, such as one node
	Fix      string   `json:"fix,omitempty"`
	LogTail  []string `json:"logTail"`
	Count    int      `json:"count"`
	// Final is how many of the attempts ended their task. Another attempt has followed each of the rest.
	Final int `json:"final,omitempty"`
	// TaskName is the task as the job's author calls it. A job of one task has none.
	TaskName string `json:"taskName,omitempty"`
	// ErrorLine is the last line near the end of the log that reads like an error. It may be before LogTail.
	ErrorLine string `json:"errorLine,omitempty"`
	InSummary bool   `json:"inSummary,omitempty"`
}

// Wait is a blocker that a job has had. Count is how often it began.
type Wait struct {
	Code      Code      `json:"code"`
	Resource  string    `json:"resource,omitempty"`
	FirstTime time.Time `json:"firstTime"`
	LastTime  time.Time `json:"lastTime"`
	Count     int       `json:"count"`
	Waited    Duration  `json:"waited"`
}
