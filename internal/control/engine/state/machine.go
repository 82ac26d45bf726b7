// Package state is the engine's state machine: every decision about jobs and nodes.
//
// A Machine is given inputs and the time. It answers with the changes to commit and the
// orders to send. It has no database, context or clock, so the same inputs always give the
// same output, and its tests run in process.
//
// One turn is any number of calls to Apply, then KeepTime, Schedule and Review, then EndTurn.
// The Machine assumes that each turn's output is committed. If a commit fails, the caller
// must throw the Machine away and build a new one from the database.
package state

import (
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// Machine holds the live jobs and the nodes. It is not safe for concurrent use.
type Machine struct {
	lease time.Duration
	now   time.Time

	config  *model.ClusterConfig
	admins  record.Admins
	cluster *sched.Cluster

	jobs       map[int64]*job // These are the live jobs, and those that finished in this turn.
	poolJobs   map[int64]*job
	shareJobs  map[int64]*job   // These are fitted to the nodes.
	unsized    map[int64]*job   // Of those, these may need another size.
	dependants map[int64][]*job // The key is the job that they wait for.
	nodes      map[string]*node
	alarms     *btree.BTreeG[alarm]

	needsPass bool // Something has changed that may let a task start.
	nextTick  time.Time
	useSaved  time.Time
	// stallEnded is when the engine came back from its last stall. No client counts as silent before that.
	stallEnded time.Time

	turn turn

	planned   map[string]model.PlannedJob // This is the last answer of PlannedJobs.
	plannedAt time.Time
}

// Snapshot is what the database holds besides the jobs, which are admitted one by one.
type Snapshot struct {
	Config    model.ClusterConfig
	RecentUse []sched.RecentUse
	Admins    record.Admins
	Nodes     []record.Node
}

// New returns a Machine without jobs. The lease is how long a node may be silent before its
// tasks are given up. Every node begins with a whole one.
func New(now time.Time, lease time.Duration, stored Snapshot) *Machine {
	m := &Machine{
		lease:      lease,
		now:        now,
		config:     &stored.Config,
		admins:     stored.Admins,
		cluster:    sched.New(stored.Config),
		jobs:       map[int64]*job{},
		poolJobs:   map[int64]*job{},
		shareJobs:  map[int64]*job{},
		unsized:    map[int64]*job{},
		dependants: map[int64][]*job{},
		nodes:      map[string]*node{},
		alarms:     btree.NewBTreeGOptions(alarm.before, btree.Options{NoLocks: true}),
		nextTick:   now,
		useSaved:   now,
	}
	m.cluster.SetTime(now)
	m.cluster.RestoreRecentUse(stored.RecentUse)
	for _, n := range stored.Nodes {
		m.addNode(n)
	}
	return m
}

// Input is something that has happened, or that a caller asks for.
type Input interface {
	apply(*Machine) error
}

// Apply takes one input. An error is a refusal for the caller, and nothing has changed.
func (m *Machine) Apply(now time.Time, input Input) error {
	m.setTime(now)
	return input.apply(m)
}

// setTime moves the Machine's time. After a stall of its own, the engine cannot tell which
// nodes or clients were silent, so it blames none.
func (m *Machine) setTime(now time.Time) {
	if now.Equal(m.now) {
		return
	}
	m.now = now
	if m.cluster.SetTime(now) {
		m.needsPass = true
		m.turn.PoolsChanged = true // A reservation counts against the quotas only while it holds.
	}
	if now.Sub(m.nextTick) > 2*m.heartbeat() {
		m.renewLeases()
		m.stallEnded = now
	}
}

// heartbeat is the longest gap that an agent may leave between two frames.
func (m *Machine) heartbeat() time.Duration {
	return min(m.lease/10, 3*time.Second)
}

// valuesByKey lists a map in a fixed order, which keeps the Machine deterministic.
func valuesByKey[K int | int64 | string, V any](items map[K]V) []V {
	values := make([]V, 0, len(items))
	for _, key := range slices.Sorted(maps.Keys(items)) {
		values = append(values, items[key])
	}
	return values
}
