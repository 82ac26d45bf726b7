package sched

import (
	"time"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
)

// Blocker is a check that refuses a job. Package explain puts it into words.
type Blocker struct {
	Code              model.Code
	Resource          string
	Needed, Available int64 // in the resource's unit
	Nodes             int   // how many nodes it rules out
	WaitingHelps      bool
	// Optional marks a cause that need not be cleared, though clearing it would help.
	Optional bool
	Detail   any // one of the types below, an Await or a *model.Forbidden
	Fixes    []Fix
	Causes   []Blocker
}

// resourceTasks is the Resource of the blockers that count tasks.
const resourceTasks = "tasks"

// ResourceNodes is the Resource of the blockers that count nodes.
const ResourceNodes = "nodes"

// NotBefore is the detail of model.BeginTime.
type NotBefore struct{ Time time.Time }

// QueueRule is the detail of a queue that is down or allows too little time.
type QueueRule struct {
	Queue        string
	Removed      bool
	Limit, Asked model.Duration
}

// PerNodeCap says that every node with room has taskCountPerNode tasks already.
type PerNodeCap struct{}

// Regrouping says that a gang starts again once its other tasks have stopped.
type Regrouping struct{ Live int }

// LimitReached is the detail of a queue's limit or a quota.
type LimitReached struct {
	Limit   Limit
	Account quota.Account
	Holders Holders
}

// Holders are the jobs that hold most of something.
type Holders struct {
	Top  []Holder
	Jobs int // how many hold any, including those in Top
}

// Holder is a job with the amount that it holds.
type Holder struct {
	Job      model.JobName
	Number   int64
	Amount   int64
	Stopping bool // all of its tasks have been told to end
}

// Shortage is the detail of a resource that other tasks hold.
type Shortage struct {
	// Free is the sum over the nodes that the job may use, and MostOnOne the most on one of them.
	// If those nodes have enough in all, both count only the nodes where a task could use it.
	Free, MostOnOne int64
	Reservation     string
	Holders         Holders
	Capped          TaskCap // set if the resource is the number of tasks that a node takes
}

// Exclusion is the detail of nodes that the job cannot share with their tasks, since it or their job is exclusive.
type Exclusion struct{ Holders Holders }

// Quorum is the detail of a gang that must include some nodes that meet a rule, and cannot get them.
type Quorum struct {
	Rule
	Nodes int
}

// Combination says that no set of nodes meets all of a job's rules and limits together.
type Combination struct{}

// TaskCap is a node that has file descriptors for only so many tasks.
type TaskCap struct {
	Node     string
	MaxTasks int
}

// TooLarge is the detail of a task that is larger than Node, the closest.
type TooLarge struct {
	Node string
	// Elsewhere says that another node has enough of this resource, but lacks another.
	Elsewhere bool
	// Kinds is set for a device that no node has. It lists the kinds that the nodes do have, sorted.
	Kinds []string
}

// TooFewNodes is the detail of a gang that is larger than the cluster.
type TooFewNodes struct {
	Capped TaskCap // set if a node would hold more but for that
}

// Gang is the detail of model.GangUnschedulable.
type Gang struct {
	Tasks, Fit int
	PerTask    int64 // of the blocker's resource
	PerNode    int   // how many may be on one node, if that is why they do not fit
}

// Lacking is the detail of a feature that the nodes with room do not have.
type Lacking struct {
	Feature   model.Feature
	Node, Why string // one such node, and what its agent says
	Anywhere  bool   // some other node has it
}

// Unselected is the detail of model.NodeSelectorMismatch.
type Unselected struct {
	Rule
	Values []string // the values that nodes have for the key
	Of     int      // how many nodes there are
}

// Spread is the detail of model.TopologyUnsatisfied.
type Spread struct {
	Key, Best string // Best is the value whose nodes take most tasks
}

// Reserved is the detail of a reservation that is not for the job.
type Reserved struct {
	Name, Project string
	Miss          quota.Miss
	Idle          int       // how many of its nodes are idle
	Unknown       bool      // the job names one that does not exist
	End           time.Time // when it ended, if that is the miss
}

// Window is the detail of a reservation that keeps a job off its nodes at some times. Either time may be zero.
type Window struct {
	Name        string
	Start, End  time.Time
	Maintenance bool
	IsAwaited   bool          // the job names it, and waits for its start
	TimeLimit   time.Duration // the job's; 0 for none
}

// NodeDown is the detail of model.NodeUnavailable. Without a name, no node has joined.
type NodeDown struct {
	Name, Reason string
	State        model.NodeState
	Since        time.Time
}

// FaultyDevice is the detail of model.DeviceUnhealthy.
type FaultyDevice struct {
	Node   string
	Device model.Device
}

// Behind is the detail of model.Priority.
type Behind struct {
	First   []Rival   // the first few of the jobs that are ahead
	Jobs    int       // how many are ahead
	AtLeast bool      // counting stopped at Jobs
	HeldFor bool      // there is room, but it is held for the first
	Until   time.Time // when the first is to start, if that is known
	GapEnd  time.Time // the job could start now if it ended by then; zero if no time limit would do
}

// Rival is a job that goes first.
type Rival struct {
	Job      model.JobName
	Number   int64
	Priority int
}

// FixKind is a kind of change that may let a job start.
type FixKind int

// The changes that an admin makes, or that leave the job as it is.
const (
	Release           FixKind = iota
	OpenQueue                 // Name
	RaiseQueueLimit           // Name, Key, To
	RaiseQuota                // Name is the metric; To
	DropQueueRule             // Name, and Key or else its list of nodes
	ShareReservation          // Name
	RemoveReservation         // Name
	ResumeNode                // Name
	ReviveNode                // Name
	FreeDisk                  // Name
	ClearDevice               // Name, Key
	AddFeature                // Name, Key
	RaiseMaxTasks             // Name
	JoinNodes                 // for To tasks; Key is their value of the topology key

	// From here on, the job is changed.

	LowerRequest      // Key, To
	ShortenRun        // To
	MoveToQueue       // Name
	DropSelector      // Key, or else excludeNodes
	DropNodes         //
	DropRequiredNodes //
	DropConstraint    //
	DropExclusive     //
	DropTopology      //
	UseReservation    // Name, which may be empty
	DropDependency    // Name
)

// Fix is one change. Its kind says which fields count.
type Fix struct {
	Kind      FixKind
	Name, Key string
	To        int64
	Recovered bool // the device to clear reports no fault any more
}

// ChangesJob reports whether the fix changes what the job asks for.
func (f Fix) ChangesJob() bool { return f.Kind >= LowerRequest }

// Resubmits reports whether the fix takes a new job, because no update can make the change.
func (f Fix) Resubmits() bool { return f.ChangesJob() && f.Kind != ShortenRun && f.Kind != MoveToQueue }
