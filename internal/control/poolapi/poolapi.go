// Package poolapi is the contract between the engine and the provisioner, so that the
// engine does not depend on any cloud.
package poolapi

import (
	"context"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/record"
)

// Engine is what the reconciler needs of the engine. One value serves for one
// term as leader: once that is over, its calls fail.
type Engine interface {
	// Changed delivers a value soon after what View returns has changed.
	Changed() <-chan struct{}
	View(context.Context) (View, error)
	// Commit applies an update in one transaction on the leader's connection.
	Commit(context.Context, Update) error
}

// View is what the engine wants of the pools.
type View struct {
	Pools []model.Pool
	Needs []Need // by priority, then age
	// Nodes are the machines that have joined, by name.
	Nodes map[string]NodeUse
}

// Need is a job that its queue and the cluster file's quotas allow to run, or whose pool has
// stalled. A job that has no Need has no use for a machine, once its tasks have left it.
type Need struct {
	Job    int64
	Name   model.JobName
	UID    string
	Owner  string
	Demand *model.Demand // read only
	// Tasks is how many of its tasks the job may have on machines now, including those that are.
	Tasks int
	// Wants is more than Tasks only during a stall. It is how many the job could use.
	Wants int
	// Spare is how many of those beyond Tasks the limits have room for that no job is using.
	Spare int
	// AtOnce is how many tasks it must have room for before any starts.
	AtOnce int
	Images model.Images
	// Blockers and Stall are those of the last report, which may be an earlier leader's. They are read only.
	Blockers []model.Blocker
	Stall    *Stall
}

// Stall says that a job's pool cannot get it all its machines now. The job is then granted no
// more than Slots, so that other jobs can use the rest of its queue's limits and of the quotas.
type Stall struct {
	// Slots is how many tasks the machines hold that it has, has ordered, or could order now.
	Slots int
	// Standby says that the job keeps machines in line within its Need's Spare, as it does with
	// pods that wait for a node. Two such jobs are not offered the same room.
	Standby bool
}

// NodeUse is how a machine that has joined is doing.
type NodeUse struct {
	Job   int64
	Kind  model.MachineKind
	State model.NodeState
	Tasks int // how many it holds now
	Slots int // how many of its job's tasks it can hold in all, by what its agent reports
	// Reason says why it is out of service, if it is.
	Reason string
	// StartsNothing says that it has drained itself after failed launches, and that no task of its job has got further anywhere.
	StartsNothing bool
	// Reusable says that its agent can make it fit for another job, and that nothing is wrong with it.
	Reusable bool
	// Idle is set from Update.Keep until Update.HandOver. Resetting is set from the first until its agent confirms the reset.
	Idle, Resetting bool
}

// IsServing reports whether the machine holds tasks or is ready to.
func (n NodeUse) IsServing() bool {
	return n.Tasks > 0 || n.State == model.NodeReady && n.Slots > 0 && !n.Resetting
}

// IsOutOfService reports whether the machine will take no more tasks.
func (n NodeUse) IsOutOfService() bool {
	return n.State == model.NodeDraining || n.State == model.NodeDrained || n.State == model.NodeLost
}

// Rows is the part of the engine's transaction that the reconciler may write. A *store.Changes is one.
type Rows interface {
	SaveMachine(*store.Machine)
	RemoveMachine(name string)
	AddJobInstance(job int64, kind string, instance []byte)
}

// Update is what the reconciler has decided or learnt.
type Update struct {
	// Write adds the reconciler's own rows to the transaction.
	Write func(Rows)
	// Retire removes idle nodes, before their machines are deleted. If one has
	// been given a task meanwhile, Commit does nothing and returns a
	// model.FailedPrecondition.
	Retire []string
	// Keep takes nodes away from their jobs, and has them reset for another. It is refused as Retire is.
	Keep map[string]record.Idle
	// HandOver gives nodes that were kept to their next jobs. They take tasks once their reset is confirmed.
	HandOver map[string]int64
	// Gone removes nodes whose machines no longer exist, and ends their attempts
	// with the outcome. A name that has not joined is ignored, here and above.
	Gone map[string]model.Outcome
	// Drain gives nodes no more tasks, each for a reason.
	Drain map[string]string
	Jobs  map[int64]JobReport
}

// Retirement lists idle machines that are to be given back.
type Retirement []store.Machine

// Update removes the machines' nodes and records the intent to delete them, both or neither.
func (r Retirement) Update() Update {
	var names []string
	for _, row := range r {
		names = append(names, row.Name)
	}
	return Update{Retire: names, Write: func(rows Rows) {
		for _, row := range r {
			row.Deleting = true
			rows.SaveMachine(&row)
		}
	}}
}

// JobReport is news of one job's machines.
type JobReport struct {
	// Blockers replace those of the last report. The engine shows them while the
	// job has a task that waits for a machine, and adds an event when their codes change.
	Blockers []model.Blocker
	// Stall replaces that of the last report. It is nil if the pool is getting all that it was asked for.
	Stall *Stall
	// Events are the descriptions of OPERATIONAL_INFO events to add.
	Events []string
	// Images are those that a pod has been found to run.
	Images []model.ResolvedImage
	// Failure ends the job: its next task fails with it, and no other starts.
	Failure *Failure
}

// Failure is a fault of a machine that no retry will cure.
type Failure struct {
	Machine, Zone string
	Outcome       model.Outcome
	Output        []byte // the end of the serial output, which becomes the log
}
