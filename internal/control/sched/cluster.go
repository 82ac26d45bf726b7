// Package sched decides which tasks start where, and what keeps the others
// waiting. It sees no clock, database or network, and is internal to Candor.
//
// A Cluster is the engine's picture of nodes, jobs and tasks. Decide reads it and
// returns a Plan; Explain runs the same checks without stopping at the first
// refusal. Neither changes the picture.
//
// The package uses these words:
//
//   - A pass is one walk over the waiting jobs, in order of priority, share and age.
//   - A slot is room for one task of a job, on a node or under a limit.
//   - A class is a set of waiting jobs that differ only in age.
//   - A hold is room that backfill keeps free for a job that cannot start yet. It has
//     nothing to do with a job that its owner has held.
//   - A hold is deep if its job is not the first in line for those nodes or that limit.
//   - An edge is a time at which a reservation begins or ends.
//   - A domain is the set of nodes that share one value of a job's topology key.
//   - A makeup is what a gang asks of its nodes together, such as that they include a given one.
//   - A stand-in waits for a job in one of its other queues. The job and its stand-ins are its variants.
//   - A grant is the number of slots that the limits allow a pool's job to get machines for.
//   - A rival is a waiting job that comes before another and wants the same thing.
//   - A replay runs the scheduler forward on a copy of the cluster, to see when a job starts.
package sched

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/candor-batch/candor/internal/model"
)

// Cluster is the state of all nodes, jobs and tasks. It is not safe for concurrent use.
type Cluster struct {
	config   *config
	nodes    []*Node           // own nodes
	machines map[int64][]*Node // VMs, by their job
	cached   *layout           // nil after a change of config or nodes

	jobs     map[int64]*Job
	classes  map[classKey]*class
	accounts map[accountKey]*account
	kept     []*Job // the jobs for which room has stood idle; they keep their position

	tasks       *btree.BTreeG[*Task] // in the order in which they are expected to end
	stopping    map[*Task]bool       // those of the tasks that have been told to end
	lastTask    int64
	preemptible [maxPriority + 1]int // how many tasks may be preempted, by priority
	use         ledger
	useChanged  time.Time // when a task last started or ended on an own node
	departures  int64     // how many jobs have been removed, and tasks have ended other than as victims

	review     review
	replayWork int // what one replay may cost

	lastDemand *model.Demand // a copy of the demand of the job that was added last
}

const maxPriority = 99

// New returns a cluster with nothing in it.
func New(cfg model.ClusterConfig) *Cluster {
	return &Cluster{
		config:     newConfig(cfg, 0),
		machines:   map[int64][]*Node{},
		jobs:       map[int64]*Job{},
		classes:    map[classKey]*class{},
		accounts:   map[accountKey]*account{},
		tasks:      newSet(endsBefore),
		stopping:   map[*Task]bool{},
		use:        newLedger(),
		review:     review{jobs: newSet(isOlder)},
		replayWork: maxReplayWork,
	}
}

func newSet[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// Configure replaces the queues, quotas and reservations.
func (c *Cluster) Configure(cfg model.ClusterConfig, now time.Time) {
	for _, a := range c.accounts { // The time until now has passed under the old half-life.
		a.settle(c.scale(), now)
	}
	c.recount(-1)
	c.config = newConfig(cfg, nanos(now))
	c.cached = nil
	c.recount(+1)
	c.tasks.Scan(func(t *Task) bool {
		t.noteCharges(c.config)
		return true
	})
	for _, j := range c.jobs {
		if j.granted > 0 {
			c.Update(j)
		}
	}
	c.review.due = true
}

// recount adds every task to the ledger, or with a sign of -1 takes it out.
func (c *Cluster) recount(sign int) {
	c.tasks.Scan(func(t *Task) bool {
		c.charge(t, sign)
		return true
	})
}

// Node is a machine. Call NodeChanged after changing a field.
type Node struct {
	Name    string
	Info    model.NodeInfo
	Devices []model.Device
	State   model.NodeState
	Reason  string
	Since   time.Time
	Paused  bool  // it is not ready, but will be again with nobody acting
	Drained bool  // someone has drained it, which State does not show while it is away
	Job     int64 // the one job that it serves, if it is a VM
	// Withheld is set for a VM that takes no task whatever its state, since it is between two jobs.
	Withheld bool

	index     int // in Cluster.nodes
	used      model.Resources
	tasks     int
	exclusive int // how many of the tasks are those of an exclusive job
}

// maxTasks is how many tasks the node takes, however small they are.
func (n *Node) maxTasks() int64 {
	if n.Info.MaxTasks <= 0 {
		return unbounded
	}
	return int64(min(n.Info.MaxTasks, unbounded))
}

// resumesAfter reports whether the node's pause is known to end, later than a given time.
func (n *Node) resumesAfter(t time.Time) bool { return n.Paused && n.Info.PausedUntil.After(t) }

// Used is what the node's tasks have reserved.
func (n *Node) Used() model.Resources { return n.used.Clone() }

// size counts the node's devices, the faulty ones too if asked.
func (n *Node) size(withFaulty bool) model.Resources {
	size := model.Resources{CPUMilli: n.Info.CPUMilli, MemoryMiB: n.Info.MemoryMiB}
	for _, d := range n.Devices {
		if withFaulty || d.Usable() {
			size.Set(d.Resource, size.Get(d.Resource)+1)
		}
	}
	return size
}

// AddNode adds a node with no tasks.
func (c *Cluster) AddNode(n *Node) {
	if n.Job != 0 {
		c.machines[n.Job] = append(c.machines[n.Job], n)
	} else {
		n.index = len(c.nodes)
		c.nodes = append(c.nodes, n)
	}
	c.NodeChanged(n)
}

// RemoveNode removes a node with no tasks.
func (c *Cluster) RemoveNode(n *Node) {
	c.NodeChanged(n)
	if n.Job == 0 {
		c.nodes = slices.Delete(c.nodes, n.index, n.index+1)
		for i, rest := range c.nodes {
			rest.index = i
		}
		return
	}
	c.machines[n.Job] = slices.DeleteFunc(c.machines[n.Job], func(m *Node) bool { return m == n })
	if len(c.machines[n.Job]) == 0 {
		delete(c.machines, n.Job)
	}
}

// NodeChanged tells the cluster that a node's fields have changed.
func (c *Cluster) NodeChanged(n *Node) {
	if n.Job == 0 {
		c.cached = nil
	}
	c.review.due = true
}

// Apply takes a plan as carried out. Each start uses up one of its job's Pending.
// Apply every plan, even an empty one, since it also records which jobs keep their position.
func (c *Cluster) Apply(plan *Plan, now time.Time) {
	for _, m := range plan.Moves {
		c.move(m, now)
	}
	for j, slots := range plan.Grants {
		c.grant(j, j.granted+slots)
		c.Update(j)
	}
	for _, t := range plan.Starts {
		c.lastTask = max(c.lastTask, t.order)
		c.count(t, +1, now)
		c.tasks.Set(t)
		t.Job.Pending--
		t.Job.hasPreempted = false
		c.Update(t.Job)
	}
	for _, victim := range plan.Victims {
		c.Stopping(victim.Task, model.StopPreempted, now)
		victim.For.hasPreempted = true
	}
	// The victims may start again in the gap, so another try would stop them again and again.
	for _, j := range plan.inVain {
		j.hasPreempted = false
		j.preemptsFrom = c.departures + 1
	}
	c.kept = plan.kept
}
