package step

import (
	"cmp"
	"slices"
)

// MaxOvercommitted is the most copies that a step may have on a node with fewer CPUs than that.
const MaxOvercommitted = 512

// maxAmount bounds each number in an Ask, so that their products cannot overflow.
const maxAmount = 1 << 30

// Ask requests a part of the allocation.
type Ask struct {
	Name        string
	Tasks       int
	CPUsPerTask int

	Nodes              []int // the indexes to choose from
	Required           []int // those of Nodes that must each get a copy
	MinNodes, MaxNodes int   // 0 for as many as it takes
	TasksPerNode       int   // 0 for as many as fit
	Layout             []int // if it is set, the most copies on each of the job's nodes
	Pack               bool  // fill one node after another, instead of dealing out the copies in turn

	MemoryPerNode, MemoryPerCPU int // in MiB
	Devices                     []DeviceAsk

	Overlap    bool // share everything with other steps
	Overcommit bool // let the step's copies share CPUs
}

// DeviceAsk requests devices of one resource. On each node, the step gets the most that any field calls for.
type DeviceAsk struct {
	Resource         string
	All              bool // that the job has there
	PerNode, PerTask int
	Total            int // over all of the step's nodes, with at least one on each
	TasksPerDevice   int
	// CPUs and MemoryMiB go with each device.
	CPUs, MemoryMiB int
}

// Fits reports whether the step could run if no other did.
func (ask *Ask) Fits(job []Resources) bool { return ask.distribute(job, job) != nil }

func (ask *Ask) isValid() bool {
	amounts := []int{ask.Tasks - 1, ask.CPUsPerTask - 1, ask.MinNodes, ask.MaxNodes, ask.TasksPerNode, ask.MemoryPerNode, ask.MemoryPerCPU}
	for _, d := range ask.Devices {
		amounts = append(amounts, d.PerNode, d.PerTask, d.Total, d.TasksPerDevice, d.CPUs, d.MemoryMiB)
	}
	return slices.Min(amounts) >= 0 && slices.Max(amounts) <= maxAmount
}

// plan is what a step would take of one node.
type plan struct {
	node        int
	whole, free Resources
	tasks       int
	dealt       []int // of each DeviceAsk's Total
}

// distribute returns the step's share of each node, or nil if it does not fit into what is free.
func (ask *Ask) distribute(whole, free []Resources) []Share {
	if !ask.isValid() {
		return nil
	}
	plans := ask.chooseNodes(whole, free)
	if len(plans) == 0 || !ask.dealTasks(plans) {
		return nil
	}
	plans = slices.DeleteFunc(plans, func(p *plan) bool { return p.tasks == 0 })
	for i := range ask.Devices {
		if !ask.dealDevices(plans, i) {
			return nil
		}
	}
	shares := make([]Share, len(free))
	for _, p := range plans {
		shares[p.node], _ = ask.share(p) // Each was checked as it grew.
	}
	return shares
}

// chooseNodes returns a plan for each node that the step may use: the required ones, and then the freest.
// Those that must be used have one copy, and the others none. It returns nil if too few have room for a copy.
func (ask *Ask) chooseNodes(whole, free []Resources) []*plan {
	var required, others []*plan
	for node := range free {
		p := &plan{node: node, whole: whole[node], free: free[node], tasks: 1, dealt: make([]int, len(ask.Devices))}
		switch {
		case !slices.Contains(ask.Nodes, node) || !ask.holds(p):
		case slices.Contains(ask.Required, node):
			required = append(required, p)
		default:
			others = append(others, p)
		}
	}
	slices.SortStableFunc(others, func(a, b *plan) int {
		return cmp.Or(ask.usefulDevices(b)-ask.usefulDevices(a), b.free.CPUs-a.free.CPUs)
	})
	least := max(ask.MinNodes, len(ask.Required))
	most := min(cmp.Or(ask.MaxNodes, ask.Tasks), ask.Tasks, len(required)+len(others))
	for _, d := range ask.Devices {
		most = min(most, cmp.Or(d.Total, most))
	}
	if len(required) < len(ask.Required) || most < least {
		return nil
	}
	plans := slices.Concat(required, others)[:most]
	for _, p := range plans[least:] {
		p.tasks = 0
	}
	return plans
}

func (ask *Ask) usefulDevices(p *plan) (count int) {
	for _, d := range ask.Devices {
		count += len(p.free.Devices[d.Resource])
	}
	return count
}

func (ask *Ask) dealTasks(plans []*plan) bool {
	left := ask.Tasks
	for _, p := range plans {
		left -= p.tasks
	}
	// In each round, a node gets copies until it has this many.
	for level := 1; left > 0; level++ {
		before := left
		for _, p := range plans {
			for left > 0 && (ask.Pack || p.tasks < level) && ask.grow(p, &p.tasks) {
				left--
			}
		}
		if left == before && level > 1 {
			return false
		}
	}
	return true
}

// dealDevices gives out in turn what the copies have left of the Total of one DeviceAsk.
func (ask *Ask) dealDevices(plans []*plan, i int) bool {
	left := ask.Devices[i].Total
	for _, p := range plans {
		p.dealt[i] = ask.Devices[i].count(p)
		left -= p.dealt[i]
	}
	for left > 0 {
		before := left
		for _, p := range plans {
			if left > 0 && ask.grow(p, &p.dealt[i]) {
				left--
			}
		}
		if left == before {
			return false
		}
	}
	return true
}

// grow adds 1 to one of a plan's counts, if the node has room for that.
func (ask *Ask) grow(p *plan, count *int) bool {
	*count++
	if ask.holds(p) {
		return true
	}
	*count--
	return false
}

func (ask *Ask) holds(p *plan) bool {
	isOverCap := ask.TasksPerNode > 0 && p.tasks > ask.TasksPerNode
	isOverLayout := ask.Layout != nil && (p.node >= len(ask.Layout) || p.tasks > ask.Layout[p.node])
	if isOverCap || isOverLayout || p.tasks > max(p.free.CPUs, MaxOvercommitted) {
		return false
	}
	_, fits := ask.share(p)
	return fits
}

// share returns what a plan takes, and whether that is free.
func (ask *Ask) share(p *plan) (s Share, fits bool) {
	s = Share{Tasks: p.tasks, Resources: Resources{CPUs: p.tasks * ask.CPUsPerTask, MemoryMiB: ask.MemoryPerNode, Devices: Devices{}}}
	if ask.Overcommit {
		s.CPUs = max(1, min(s.CPUs, p.free.CPUs))
	}
	for i, d := range ask.Devices {
		free := p.free.Devices[d.Resource]
		count := max(d.count(p), p.dealt[i])
		if count > len(free) {
			return s, false
		}
		s.Devices[d.Resource] = free[:count]
		s.CPUs = max(s.CPUs, count*d.CPUs)
		s.MemoryMiB = max(s.MemoryMiB, count*d.MemoryMiB)
	}
	if s.CPUs > p.free.CPUs {
		return s, false
	}
	s.MemoryMiB = max(s.MemoryMiB, s.CPUs*ask.MemoryPerCPU)
	return s, s.MemoryMiB <= p.free.MemoryMiB
}

// count is how many devices the copies of a plan need.
func (d DeviceAsk) count(p *plan) int {
	if d.All {
		return len(p.whole.Devices[d.Resource])
	}
	count := max(d.PerNode, d.PerTask*p.tasks, min(d.Total, 1))
	if d.TasksPerDevice > 0 {
		count = max(count, (p.tasks+d.TasksPerDevice-1)/d.TasksPerDevice)
	}
	return count
}
