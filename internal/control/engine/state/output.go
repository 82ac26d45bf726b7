package state

import (
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store/record"
)

// Output is the result of one turn. None of it may leave the server before Changes are committed.
type Output struct {
	Changes Changes
	Orders  map[SessionID]*Orders
	// PoolsChanged says that PoolView may give another answer now.
	PoolsChanged bool
	// StartDelays has, for each job that began to run, how long it had waited.
	StartDelays []time.Duration
}

// Changes are the writes of one transaction. They must be made in the order of the fields.
type Changes struct {
	Reopened []Reopened
	Attempts []record.Attempt
	Demands  []JobDemand
	Logs     []Log
	Events   []record.JobEvent
	Jobs     []JobChange

	Operations      []record.Operation
	EndedOperations []int64 // The operations of these jobs are done.
	DeletedJobs     []int64
	Audit           []record.AuditEntry

	RemovedNodes []string
	Nodes        []record.Node
	NodeHistory  []NodeChange

	Notifications []Notification
	Config        *model.ClusterConfig // It is nil unless the cluster file has changed.
	RecentUse     []sched.RecentUse
}

// Reopened is a finished job that runs again.
type Reopened struct {
	Job     int64
	States  []model.TaskState // The tasks that ended in these states are pending again.
	Grantor model.Grantor
	By      string
}

// JobDemand is a job's demand after a change.
type JobDemand struct {
	Job    int64
	Demand model.Demand
}

// Log is output that the server itself adds to an attempt's log.
type Log struct {
	Node    string
	Attempt model.AttemptID
	Seq     int
	Chunk   *model.LogChunk
}

// JobChange is a job's new progress. The flags name the larger parts, which seldom need writing.
type JobChange struct {
	record.Progress
	DroppedChanged bool
	ImagesChanged  bool
	// EventsRepeat says that the job has had an event of a kind that can come any number of
	// times, so that its history may need trimming.
	EventsRepeat bool
}

// NodeChange is a new entry in a node's history.
type NodeChange struct {
	Node string
	model.NodeChange
}

// Notification is a message for a topic, about a job or about each task of a range.
type Notification struct {
	Topic      string
	Attributes map[string]string
	Tasks      *TaskRange // It is nil for a message about the job.
}

// TaskRange is the tasks from First to Last, both included.
type TaskRange struct{ First, Last int }

// SessionID names one connection of an agent. Zero stands for none.
type SessionID uint64

// Orders are what one agent is to be told.
type Orders struct {
	Refusal string // This ends the agent for good.
	HangUp  bool   // This ends the connection, and the agent dials again.
	Welcome *agentproto.Welcome
	Ack     uint64
	Start   []Placement
	Stop    []agentproto.Stop
	Release []agentproto.Release
	Pin     []agentproto.Pin
	Limit   []agentproto.Limit
	Signal  []agentproto.Signal
	Recall  bool
	Resume  bool
	Reset   *agentproto.Reset

	UnixUsers []string // This list is shared, and must not be changed.
}

// Merge adds the orders of a later turn.
func (o *Orders) Merge(later *Orders) {
	if later.Welcome != nil {
		o.Welcome = later.Welcome
	}
	o.Refusal += later.Refusal
	o.HangUp = o.HangUp || later.HangUp
	o.Ack = max(o.Ack, later.Ack)
	o.Start = append(o.Start, later.Start...)
	o.Stop = append(o.Stop, later.Stop...)
	o.Release = append(o.Release, later.Release...)
	o.Pin = append(o.Pin, later.Pin...)
	o.Limit = append(o.Limit, later.Limit...)
	o.Signal = append(o.Signal, later.Signal...)
	o.Recall = o.Recall || later.Recall
	o.Resume = o.Resume || later.Resume
	if later.Reset != nil {
		o.Reset = later.Reset
	}
	if later.UnixUsers != nil {
		o.UnixUsers = later.UnixUsers
	}
}

// Placement is what the engine has decided about an attempt that is to start. The rest of
// an assignment comes from the job's spec, which the engine does not hold.
type Placement struct {
	Attempt    model.AttemptID
	Retry      int
	Unstarted  int // So many of the task's earlier attempts never began.
	AssignTime time.Time
	Revision   int           // This is the job's, so that no older copy of its spec is used.
	OnlyTask   bool          // The job has no other task, so no other node needs its spec.
	TimeLimit  time.Duration // It applies if the job sets none of its own. Zero means none.

	NodeKind  model.MachineKind
	NodeIndex int
	Hosts     []agentproto.Host // These are shared, and must not be changed.
	Devices   []agentproto.Device
	Holds     model.Resources // This is what the attempt reserves, which may be more than it has asked for.
	Images    model.Images
	// HostCPUMilli is what the job holds on each of Hosts. It is set only for a gang that takes whole nodes, which may differ.
	HostCPUMilli []int64

	// Slots and SlotJobs are set for a prefetched attempt, as in agentproto.Assignment.
	Slots    int
	SlotJobs []int64
}
