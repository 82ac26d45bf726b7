package sched

import (
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// sharesOnlyWithItself reports whether the job's tasks may be on a node together, but with no others.
func (j *Job) sharesOnlyWithItself() bool { return j.Demand.Exclusive && !j.Demand.TakesWholeNodes() }

// sizeOn is what one of the job's tasks holds of a node.
func (j *Job) sizeOn(n *Node) *model.Resources {
	if !j.Demand.TakesWholeNodes() {
		return &j.Demand.PerTask
	}
	size := n.size(false)
	size.MemoryMiB = j.Demand.PerTask.MemoryMiB
	return &size
}

// measureWholeNodes finds the least that a task holds on any of the nodes that suit it.
func (f *fit) measureWholeNodes(j *Job, l *layout) {
	for i, node := range f.nodes {
		size := j.sizeOn(l.nodes[node])
		if i == 0 {
			f.least = size.Clone()
		}
		f.isUneven = f.isUneven || !l.haveSameSize(node, f.nodes[0])
		f.least.CPUMilli = min(f.least.CPUMilli, size.CPUMilli)
		for resource, count := range f.least.Devices {
			f.least.Set(resource, min(count, size.Devices[resource]))
		}
	}
}

// haveSameSize compares the CPUs and the devices of two nodes.
func (l *layout) haveSameSize(a, b int) bool {
	sizeA, sizeB := l.usable.row(a), l.usable.row(b)
	return sizeA[cpuColumn] == sizeB[cpuColumn] && slices.Equal(sizeA[firstDeviceColumn:], sizeB[firstDeviceColumn:])
}

// lock stands for a node that has no task with which the request may not share it.
func (r *request) lock() portion {
	if r.job.Demand.Exclusive {
		return portion{resource: ResourceNodes, column: occupancyColumn}
	}
	return portion{resource: ResourceNodes, column: exclusiveColumn}
}

// intruders counts the tasks with which the request may not share a node, given what is free on it.
func (r *request) intruders(free []int64, node int) int {
	switch {
	case !r.job.Demand.Exclusive:
		return int(-free[exclusiveColumn])
	case r.job.sharesOnlyWithItself():
		return int(-free[occupancyColumn]) - r.onNode[node]
	}
	return int(-free[occupancyColumn])
}

// exclusion is the blocker for the nodes that a request may not share with the tasks that are on them.
func (e *exam) exclusion(s *survey) Blocker {
	now := s.toFix &^ busy
	isShut := make([]bool, len(s.layout.nodes))
	b := Blocker{Code: model.InsufficientResources, Resource: ResourceNodes, WaitingHelps: true}
	for _, node := range s.candidates(s.toFix) {
		if s.intruders(s.freeOn(node, now), node) > 0 {
			isShut[node] = true
			b.Nodes++
		}
	}
	b.Needed = int64(len(s.closest(s.toFix)))
	b.Available = min(int64(len(s.candidates(now))), b.Needed-1)
	b.Detail = Exclusion{Holders: e.occupants(isShut)}
	if s.job.Demand.Exclusive {
		b.Fixes = []Fix{{Kind: DropExclusive}}
	}
	return b
}

// occupants finds the jobs that have tasks on some nodes, and on how many of them.
func (e *exam) occupants(among []bool) Holders {
	if !e.full {
		return Holders{}
	}
	held := map[*Job]int64{}
	for _, j := range e.cluster.jobs {
		for n := range j.onNode {
			if n.Job == 0 && among[n.index] {
				held[j]++
			}
		}
	}
	return topHolders(held)
}

// fitsAfterPauses reports whether an idle cluster's limits would allow a request for whole nodes once the paused ones, which may be smaller, are back.
func (e *exam) fitsAfterPauses(s *survey) bool {
	const passing = busy | paused
	if !s.job.Demand.TakesWholeNodes() || s.tasks(passing) < s.atOnce || s.tasks(passing) == s.tasks(busy) {
		return false
	}
	return !slices.ContainsFunc(e.chargesOnClosest(s, passing), func(ch charge) bool {
		return !ch.skipped && ch.tasksIn(e.emptyRoom().spare[ch.limit]) < s.atOnce
	})
}

// chargesOnClosest is what each task would be charged, on average, on the smallest of the nodes that would do without some flaws.
func (e *exam) chargesOnClosest(s *survey, ignore flaws) []charge {
	nodes := s.candidates(ignore)
	if len(nodes) < s.atOnce {
		return s.charges
	}
	slices.SortStableFunc(nodes, e.emptyRoom().compare)
	var sum model.Resources
	for _, node := range nodes[:s.atOnce] {
		sum.Add(*s.job.sizeOn(s.layout.nodes[node]), 1)
	}
	charges := e.cluster.config.chargesFor(s.job, &sum, nil)
	for i, ch := range charges {
		charges[i].amount = (ch.amount + int64(s.atOnce) - 1) / int64(s.atOnce)
	}
	return charges
}
