package model

import "time"

// AttemptID names one run of one task.
type AttemptID struct {
	Job    int64 `json:"job"`
	Task   int   `json:"task"`
	Number int   `json:"number"` // from 0; counts requeues as well as retries
}

// Cause is why an attempt failed.
type Cause string

// The causes of failure.
const (
	CauseExitCode        Cause = "EXIT_CODE"
	CauseSignal          Cause = "SIGNAL"
	CauseTaskTimeout     Cause = "TASK_TIMEOUT"
	CauseRunnableTimeout Cause = "RUNNABLE_TIMEOUT"
	CauseOutOfMemory     Cause = "OUT_OF_MEMORY"
	CauseProcessLimit    Cause = "PROCESS_LIMIT"
	CauseDiskFull        Cause = "DISK_FULL"
	CauseLaunchFailed    Cause = "LAUNCH_FAILED"
	CauseImagePullFailed Cause = "IMAGE_PULL_FAILED"
	CauseOutputFailed    Cause = "OUTPUT_FAILED"
	CauseNodeLost        Cause = "NODE_LOST"
	CauseRebooted        Cause = "VM_REBOOTED"
	CauseDeviceFailed    Cause = "DEVICE_FAILED"
	CausePreempted       Cause = "PREEMPTED"
	CauseSetupFailed     Cause = "VM_SETUP_FAILED"
)

// The exit codes that Google reserves for failures that are not the program's.
const (
	ExitOther     = 50000
	ExitPreempted = 50001
	ExitNodeLost  = 50002
	ExitRebooted  = 50003
	ExitTimeout   = 50005
	ExitRecreated = 50006
)

// StopReason is why Candor ended an attempt that had done nothing wrong.
type StopReason string

// The reasons to stop an attempt.
const (
	StopCancelled StopReason = "CANCELLED"     // the job was cancelled or deleted
	StopGang      StopReason = "GANG_BROKEN"   // another task of its gang has failed or was lost
	StopShutdown  StopReason = "NODE_SHUTDOWN" // the agent was asked to exit
	StopPreempted StopReason = "PREEMPTED"     // a job of higher priority needs its resources
	StopDevice    StopReason = "DEVICE_FAILED" // the engine records the end as CauseDeviceFailed
	StopRequeued  StopReason = "REQUEUED"      // someone asked for it to start again
	StopUnused    StopReason = "UNUSED"        // it was prefetched, and its node had no free slot for it
	StopNodeFault StopReason = "NODE_FAULT"    // its node could not launch it, or was lost before it did
	StopStale     StopReason = "STALE"         // the server has given up on the attempt
)

// Outcome is how an attempt ended. It succeeded if it has neither a Cause nor a
// StopReason, and it never has both.
type Outcome struct {
	ExitCode int        `json:"exitCode"`
	Cause    Cause      `json:"cause,omitempty"`
	Stopped  StopReason `json:"stopped,omitempty"`

	// Runnable is the index of the runnable that failed first, if one is to blame.
	Runnable     *int   `json:"runnable,omitempty"`
	RunnableName string `json:"runnableName,omitempty"` // its displayName

	Signal  string   `json:"signal,omitempty"` // for CauseSignal, such as "SIGSEGV"
	Limit   Duration `json:"limit,omitzero"`   // for a timeout, the limit that was reached
	Elapsed Duration `json:"elapsed,omitzero"` // for a timeout, the time used, to the millisecond
	// MemoryLimitMiB is the enforced limit, for CauseOutOfMemory. It is 0 if the
	// whole node ran out of memory.
	MemoryLimitMiB int64 `json:"memoryLimitMib,omitempty"`
	// WithinRequest says, for CauseOutOfMemory, that the task used no more than it asked for.
	// Something else took the node's memory. For CauseProcessLimit it says that the limit was the node's.
	WithinRequest bool `json:"withinRequest,omitempty"`
	// Detail explains a cause that the other fields cannot, with a clause such as
	// "secret projects/p/secrets/s/versions/1 does not exist".
	Detail string `json:"detail,omitempty"`

	Usage Usage `json:"usage,omitzero"`
}

// Succeeded reports whether the attempt neither failed nor was stopped.
func (o Outcome) Succeeded() bool { return o.Cause == "" && o.Stopped == "" }

// Usage is what an attempt has used. Zero means not measured.
type Usage struct {
	CPUTime Duration `json:"cpuTime,omitzero"`
	// PeakMemoryBytes is the most that it held at once. The cache of files does not count.
	PeakMemoryBytes int64 `json:"peakMemoryBytes,omitempty"`
	// Elapsed is how long it had run when this was measured. Final figures have none.
	Elapsed Duration `json:"elapsed,omitzero"`
}

// Attempt is one run of a task, under way or ended.
type Attempt struct {
	Task       int       `json:"task"`
	Number     int       `json:"attempt"`
	Retry      int       `json:"retry"` // the retries used before it, as in BATCH_TASK_RETRY_ATTEMPT
	Node       string    `json:"node"`
	Zone       string    `json:"zone,omitempty"` // set if the node is a VM
	Devices    []string  `json:"devices,omitempty"`
	AssignTime time.Time `json:"assignTime"`
	StartTime  time.Time `json:"startTime,omitzero"`
	EndTime    time.Time `json:"endTime,omitzero"`
	// Unstarted is how many of the task's earlier attempts were taken back before they began.
	Unstarted int `json:"unstarted,omitempty"`
	// Reserved is set if it holds more than its job asks for each task, as on an exclusive node.
	Reserved *Resources `json:"reserved,omitempty"`
	// State is the task's state after this attempt. It is PENDING if the task is to run again.
	State   TaskState `json:"state"`
	Outcome *Outcome  `json:"outcome,omitempty"` // nil until it ends
	// Usage is the outcome's, or else the last that the node has reported. The store fills it in as it reads.
	Usage Usage `json:"usage,omitzero"`
}
