package sched

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// survey counts the tasks that would fit if some flaws were mended.
type survey struct {
	*request
	room    *room
	mend    flaws // the least that lets the request start
	scratch []int64
}

func newSurvey(r *request, m *room) *survey {
	return &survey{request: r, room: m, mend: allFlaws, scratch: make([]int64, m.free.width)}
}

// freeOn is valid until the next call.
func (s *survey) freeOn(node int, ignore flaws) []int64 {
	usable, free, size := s.layout.usable.row(node), s.room.free.row(node), s.layout.usable.row(node)
	if ignore&faultyDevice != 0 {
		size = s.layout.installed.row(node)
	}
	if ignore&busy != 0 {
		return size
	}
	for i := range s.scratch {
		s.scratch[i] = size[i] - usable[i] + free[i]
	}
	return s.scratch
}

func (s *survey) admits(node int, ignore flaws) bool { return s.flawsOf(node)&^ignore == 0 }

func (s *survey) slotsOn(node int, ignore flaws) int {
	if !s.admits(node, ignore) {
		return 0
	}
	free := s.freeOn(node, ignore)
	if perNode := s.job.Demand.TasksPerNode; ignore&busy != 0 && perNode > 0 {
		return min(s.need.slots(free), perNode)
	}
	return s.slotsIn(free, node)
}

// best is the domain that takes most tasks, which is anyDomain if topology is ignored.
func (s *survey) best(ignore flaws) (domain, tasks int) {
	sums := make([]int, len(s.domains))
	for node := range s.layout.nodes {
		if ignore&offTopology == 0 {
			domain = s.domainOf(node)
		}
		sums[domain] = min(sums[domain]+s.slotsOn(node, ignore), unbounded)
	}
	tasks = slices.Max(sums)
	if ignore&offTopology != 0 {
		return anyDomain, tasks
	}
	return slices.Index(sums, tasks), tasks
}

func (s *survey) tasks(ignore flaws) int {
	_, tasks := s.best(ignore)
	return tasks
}

// split counts the slots within reservations and outside them, in any one domain.
func (s *survey) split(ignore flaws) (inside, outside int) {
	for _, node := range s.candidates(ignore | busy) {
		if s.isReserved(node) {
			inside += s.slotsOn(node, ignore)
		} else {
			outside += s.slotsOn(node, ignore)
		}
	}
	return inside, outside
}

// narrow finds which flaws must be mended, sparing the most drastic ones first.
func (s *survey) narrow() {
	for flaw := featureless; flaw != 0; flaw >>= 1 {
		if s.tasks(s.mend&^flaw) >= s.atOnce {
			s.mend &^= flaw
		}
	}
}

// candidates are the nodes of the best domain that take a task.
func (s *survey) candidates(ignore flaws) (nodes []int) {
	domain, _ := s.best(ignore)
	for node := range s.layout.nodes {
		if (domain == anyDomain || s.domainOf(node) == domain) && s.slotsOn(node, ignore) > 0 {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// suffers is the flaws, of some, that cost a node slots.
func (s *survey) suffers(node int, of flaws) (found flaws) {
	most := s.slotsOn(node, of)
	for flaw := busy; flaw <= featureless; flaw <<= 1 {
		if of&flaw != 0 && s.slotsOn(node, of&^flaw) < most {
			found |= flaw
		}
	}
	return found
}

// closest are enough nodes for the request, those first that need least mending.
func (s *survey) closest(ignore flaws) []int {
	nodes := s.candidates(ignore)
	cost := make([]int, len(s.layout.nodes))
	for _, node := range nodes {
		suffers := s.suffers(node, ignore)
		if cost[node] = 2 * int(suffers); suffers&faultyDevice != 0 && slices.ContainsFunc(s.layout.nodes[node].Devices, func(d model.Device) bool { return !d.Healthy }) {
			cost[node]++ // a repair is more than clearing one that is well again
		}
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(cost[a], cost[b]) })
	tasks := 0
	for i, node := range nodes {
		if tasks += s.slotsOn(node, ignore); tasks >= s.atOnce {
			return nodes[:i+1]
		}
	}
	return nodes
}

// ruledOut counts the nodes that pass a test.
func (s *survey) ruledOut(test func(n *Node) bool) (count int) {
	for _, n := range s.layout.nodes {
		if test(n) {
			count++
		}
	}
	return count
}

// supply is how much of a resource is free on some nodes.
func (s *survey) supply(p portion, nodes []int, ignore flaws) (total, mostOnOne int64, tasks int) {
	for _, node := range nodes {
		if s.admits(node, ignore) {
			free := max(s.freeOn(node, ignore)[p.column], 0)
			total, mostOnOne, tasks = total+free, max(mostOnOne, free), min(tasks+int(min(free/p.amount, unbounded)), unbounded)
		}
	}
	return total, mostOnOne, tasks
}
