package model

import (
	"slices"
	"time"
)

// JobName is the name that users give a job. Inside Candor a job goes by its
// number, which is never used again after a deletion.
type JobName struct {
	Project, Location, ID string
}

// Parent is "projects/P/locations/L".
func (n JobName) Parent() string {
	return "projects/" + n.Project + "/locations/" + n.Location
}

// String is Google's full resource name.
func (n JobName) String() string { return n.Parent() + "/jobs/" + n.ID }

// Group is the resource name of the job's one task group.
func (n JobName) Group() string { return n.String() + "/taskGroups/group0" }

// Demand is all that the engine needs to know of a job's spec. The spec itself
// stays in the database, so a waiting job costs the same whatever its size.
type Demand struct {
	// Revision counts the changes to the demand and the spec since the job was submitted.
	Revision int `json:"revision,omitempty"`

	PerTask  Resources `json:"perTask"`
	Defaults Defaults  `json:"defaults,omitzero"`
	Features []Feature `json:"features,omitempty"` // sorted
	// Share is set if the job's machine type sizes its tasks. On own nodes, the engine keeps PerTask as near to it as fits.
	Share *MachineShare `json:"share,omitempty"`

	TaskCount    int `json:"taskCount"`
	Parallelism  int `json:"parallelism"`
	TasksPerNode int `json:"tasksPerNode,omitempty"` // 0: as many as fit
	Priority     int `json:"priority,omitempty"`
	Nice         int `json:"nice,omitempty"` // among the jobs of one priority, a larger value goes later

	// Gang is how many tasks start together or not at all; 0 for no gang.
	Gang int `json:"gang,omitempty"`
	// GangSize divides the tasks into consecutive gangs, each of which is on distinct nodes and
	// has barriers of its own. If it is set, Gang equals it.
	GangSize int `json:"gangSize,omitempty"`
	// Barriers says that the tasks wait for each other at some of their runnables.
	Barriers bool `json:"barriers,omitempty"`

	NodeSelector  map[string]string `json:"nodeSelector,omitempty"`
	ExcludeNodes  []string          `json:"excludeNodes,omitempty"`  // expanded, sorted
	Nodes         []string          `json:"nodes,omitempty"`         // the only ones that it may use; expanded, sorted
	RequiredNodes []string          `json:"requiredNodes,omitempty"` // each gang includes these; expanded, sorted
	Constraint    string            `json:"constraint,omitempty"`    // the package constraint reads it
	Exclusive     bool              `json:"exclusive,omitempty"`     // no other job shares its nodes

	Hold      bool         `json:"hold,omitempty"`
	BeginTime time.Time    `json:"beginTime,omitzero"`
	After     []Dependency `json:"after,omitempty"`
	// AfterAny says that one of the dependencies that are not Fatal is enough.
	AfterAny bool `json:"afterAny,omitempty"`
	// AfterIsLate says that After was set once a node had given the job back. So that attempt does not show that it was met.
	AfterIsLate bool `json:"afterIsLate,omitempty"`
	// Deadline ends a waiting job once it could no longer run to its time limit by then.
	Deadline time.Time `json:"deadline,omitzero"`
	// ClientTimeout ends the job once its client has not renewed it for so long.
	ClientTimeout Duration `json:"clientTimeout,omitzero"`

	Queue          string      `json:"queue,omitempty"`       // submission fills in the default
	OtherQueues    []string    `json:"otherQueues,omitempty"` // it moves to one of these if that starts it sooner
	Pool           string      `json:"pool,omitempty"`        // set at submission, if one serves the location
	InPods         bool        `json:"inPods,omitempty"`      // that pool is a Kubernetes cluster
	Reservation    string      `json:"reservation,omitempty"` // a name, NoReservation, or "" for any that matches
	SkipQuota      bool        `json:"skipQuota,omitempty"`
	TopologyKey    string      `json:"topologyKey,omitempty"`
	MaxRunDuration Duration    `json:"maxRunDuration,omitzero"`
	Retry          RetryPolicy `json:"retry,omitzero"`
	// GracePeriod is nil if the job leaves it to the reason of the stop. The function GracePeriod has the rule.
	GracePeriod *Duration   `json:"gracePeriod,omitempty"`
	WarnSignal  *WarnSignal `json:"warnSignal,omitempty"`
	// NoRequeue makes a task that Candor has stopped fail, instead of running again.
	NoRequeue bool `json:"noRequeue,omitempty"`
	// JobToken gives each attempt a token that acts as the job's owner. Such a job is personal:
	// only its owner and admins may run it again, or read its environment.
	JobToken bool `json:"jobToken,omitempty"`

	// Confined marks a non-admin's job, and NoAccount one whose VMs may not have the default service account.
	Confined  bool `json:"confined,omitempty"`
	NoAccount bool `json:"noAccount,omitempty"`
	// UnixUser is the person whom its tasks run as on own nodes, if its owner's token names one.
	UnixUser string `json:"unixUser,omitempty"`
	// Needs is what a confined job's project must allow. It is nil in a job stored in format 1.
	Needs  []Permission   `json:"needs,omitzero"`
	Notify []Subscription `json:"notify,omitempty"`

	Profile string `json:"profile,omitempty"`
	// Slurm is what sbatch has stored for Slurm's other commands to show. Apart from
	// UnmarshalJSON, only the client reads its content.
	Slurm RawJSON `json:"slurm,omitempty"`
}

// Queues lists the job's own queue, and then those that it may move to.
func (d *Demand) Queues() []string { return append([]string{d.Queue}, d.OtherQueues...) }

// IsGang reports whether the job's tasks depend on each other. When one of them fails or is lost, all are stopped.
func (d *Demand) IsGang() bool { return d.Gang > 1 || d.Barriers }

// NoReservation is the Reservation of a job that is to use none.
const NoReservation = "NO_RESERVATION"

// RetryPolicy is maxRetryCount together with the lifecycle policy.
type RetryPolicy struct {
	MaxRetries int   `json:"maxRetries,omitempty"`
	Only       []int `json:"only,omitempty"`   // RETRY_TASK's exit codes
	Except     []int `json:"except,omitempty"` // FAIL_TASK's exit codes
}

// Retries reports whether a task that has used some retries gets another.
func (p RetryPolicy) Retries(used, exitCode int) bool {
	if used >= p.MaxRetries || slices.Contains(p.Except, exitCode) {
		return false
	}
	return len(p.Only) == 0 || slices.Contains(p.Only, exitCode)
}

// JobSummary is a job without its spec and events.
type JobSummary struct {
	Number     int64      `json:"number"`
	Name       string     `json:"name"` // the full resource name
	UID        string     `json:"uid"`
	Owner      string     `json:"owner"`
	State      JobState   `json:"state"`
	Queue      string     `json:"queue"`
	Priority   int        `json:"priority"`
	Tasks      TaskCounts `json:"tasks"`
	Defaults   Defaults   `json:"defaults,omitzero"`
	CreateTime time.Time  `json:"createTime"`
	StartTime  time.Time  `json:"startTime,omitzero"`
	EndTime    time.Time  `json:"endTime,omitzero"`
	// Reason is the code of what the job waits for, or of why it failed.
	Reason string `json:"reason,omitempty"`
	// CancelledBy is who cancelled the job, or else who last cancelled some of its tasks.
	CancelledBy string `json:"cancelledBy,omitempty"`
	// Version grows with every change of the fields above.
	Version int64 `json:"version"`
}
