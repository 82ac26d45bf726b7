package sched

import (
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// layout caches what is known of own nodes, until one of them or the config changes.
// Amounts are vectors with one column for each resource that some node has.
type layout struct {
	nodes       []*Node
	column      map[string]int
	deviceKinds []string // sorted
	usable      table
	installed   table            // with the faulty devices
	reservation []*reservation   // by node
	calendar    [][]*reservation // by node: the timed ones
	total       model.Resources
	reserved    amounts[string]
	fits        map[shape]*fit
	sizes       map[sizeKey]Size
	isSized     bool // SizesMayDiffer has told of this layout.
}

// These are the first columns. The last column is always zero, and stands for the resources that no node has.
const (
	cpuColumn = iota
	memoryColumn
	tasksColumn // Each task takes 1 of its node's MaxTasks.
	// Nodes have none of these two, so what is free of them is a negative count of tasks.
	occupancyColumn // Each task takes 1.
	exclusiveColumn // Each task of an exclusive job takes 1.
	firstDeviceColumn
)

// table has one vector for each node.
type table struct {
	width int
	cells []int64
}

func (t table) row(node int) []int64 { return t.cells[node*t.width:][:t.width] }

func (t table) clone() table { return table{t.width, slices.Clone(t.cells)} }

// maxima is the largest amount in each column, or 0 if none is positive.
func (t table) maxima() []int64 {
	most := make([]int64, t.width)
	for row := range slices.Chunk(t.cells, t.width) {
		for column, amount := range row {
			most[column] = max(most[column], amount)
		}
	}
	return most
}

func (c *Cluster) layout() *layout {
	if c.cached == nil {
		c.cached = newLayout(c.nodes, c.config)
	}
	return c.cached
}

func newLayout(nodes []*Node, cfg *config) *layout {
	l := &layout{nodes: nodes, column: map[string]int{}, reserved: amounts[string]{}, fits: map[shape]*fit{}, sizes: map[sizeKey]Size{}}
	for _, n := range nodes {
		for _, d := range n.Devices {
			l.column[d.Resource] = 0
		}
	}
	l.deviceKinds = slices.Sorted(maps.Keys(l.column))
	for i, resource := range l.deviceKinds {
		l.column[resource] = firstDeviceColumn + i
	}
	l.column[model.ResourceCPU] = cpuColumn
	l.column[model.ResourceMemory] = memoryColumn
	width := firstDeviceColumn + len(l.deviceKinds) + 1
	l.usable = table{width, make([]int64, width*len(nodes))}
	l.installed = l.usable.clone()
	l.reservation = make([]*reservation, len(nodes))
	for i, n := range nodes {
		usable := n.size(false)
		l.add(l.usable.row(i), usable, 1)
		l.add(l.installed.row(i), n.size(true), 1)
		l.usable.row(i)[tasksColumn] = n.maxTasks()
		l.installed.row(i)[tasksColumn] = n.maxTasks()
		if n.State != model.NodeLost && n.State != model.NodeStopped {
			l.total.Add(usable, 1)
		}
		l.reservation[i] = cfg.reservationOf[n.Name]
	}
	l.addCalendars(cfg)
	return l
}

func (l *layout) add(row []int64, r model.Resources, times int64) {
	row[cpuColumn] += r.CPUMilli * times
	row[memoryColumn] += r.MemoryMiB * times
	if len(r.Devices) == 0 { // Even an empty map takes time to range over.
		return
	}
	for resource, count := range r.Devices {
		if column, known := l.column[resource]; known {
			row[column] += count * times
		}
	}
}

// addTask adds what a task takes, or with a sign of -1 subtracts it.
func (l *layout) addTask(row []int64, t *Task, sign int64) {
	l.add(row, t.holds, sign)
	row[tasksColumn] += sign
	row[occupancyColumn] += sign
	if t.isExclusive {
		row[exclusiveColumn] += sign
	}
}

// need is one task's amounts, the scarcest kind first.
type need []portion

type portion struct {
	resource string
	column   int
	amount   int64
}

// of is how much of the portion's resource a task of some size takes.
func (p portion) of(size *model.Resources) int64 {
	if p.column == tasksColumn {
		return 1
	}
	return size.Get(p.resource)
}

func (l *layout) need(r model.Resources) need {
	var n need
	for resource, amount := range r.All() {
		column, known := l.column[resource]
		if !known {
			column = l.usable.width - 1
		}
		if amount > 0 {
			n = append(n, portion{resource, column, amount})
		}
	}
	return append(n, portion{resourceTasks, tasksColumn, 1})
}

// unbounded is more tasks than any job has, and small enough to be summed.
const unbounded = 1 << 30

// slots is how many tasks fit in an amount.
func (n need) slots(free []int64) int {
	for _, p := range n { // Most nodes of a busy cluster are ruled out here, without a division.
		if free[p.column] < p.amount {
			return 0
		}
	}
	slots := int64(unbounded)
	for _, p := range n {
		slots = min(slots, free[p.column]/p.amount)
	}
	return int(slots)
}
