package sched

import (
	"cmp"
	"slices"
)

// survey counts the tasks that would fit on own nodes if some of their flaws were fixed.
type survey struct {
	*request
	room  *room
	toFix flaws // the least that must be fixed for the request to start
	freed need  // the resources that it takes to be held by no task
	// onlyReserved is set if a quota keeps the request off the nodes that are in no reservation.
	onlyReserved bool
	scratch      []int64
}

func newSurvey(r *request, m *room) *survey {
	return &survey{request: r, room: m, toFix: allFlaws, scratch: make([]int64, m.free.width)}
}

// freeOn is what would be free on a node without some flaws. The result is valid until the next call.
func (s *survey) freeOn(node int, ignore flaws) []int64 {
	usable := s.layout.usable.row(node)
	free := s.room.free.row(node)
	size := usable
	if ignore&faultyDevice != 0 {
		size = s.layout.installed.row(node)
	}
	// A node's tasks either all stand in the way of a lock, or none does.
	if ignore&busy != 0 || s.intruders(free, node) > 0 && slices.Contains(s.freed, s.lock()) {
		return size
	}
	for i := range s.scratch {
		s.scratch[i] = size[i] - usable[i] + free[i]
	}
	for _, p := range s.freed {
		if p != s.lock() {
			s.scratch[p.column] = size[p.column]
		}
	}
	return s.scratch
}

func (s *survey) admits(node int, ignore flaws) bool {
	return s.flawsOf(node)&^ignore == 0 && (!s.onlyReserved || s.isReserved(node))
}

func (s *survey) slotsOn(node int, ignore flaws) int {
	if !s.admits(node, ignore) {
		return 0
	}
	free := s.freeOn(node, ignore)
	if perNode := s.mostOnOneNode(); ignore&busy != 0 && perNode > 0 {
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

// narrow finds which flaws must be fixed. It tries to do without the most drastic fixes first.
func (s *survey) narrow() {
	// A person's account belongs on the nodes that her job has chosen, so that choice is not to blame.
	if s.job.Demand.UnixUser != "" && s.tasks(s.toFix&^unselected) >= s.atOnce {
		s.toFix &^= unselected
	}
	for flaw := featureless; flaw != 0; flaw >>= 1 {
		if s.tasks(s.toFix&^flaw) >= s.atOnce {
			s.toFix &^= flaw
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

// harmfulFlaws picks, from a set of flaws, those that cost a node slots.
func (s *survey) harmfulFlaws(node int, of flaws) (found flaws) {
	most := s.slotsOn(node, of)
	for flaw := busy; flaw <= featureless; flaw <<= 1 {
		if of&flaw != 0 && s.slotsOn(node, of&^flaw) < most {
			found |= flaw
		}
	}
	return found
}

// closest picks enough nodes for the request, preferring those that need the least fixing.
func (s *survey) closest(ignore flaws) []int {
	nodes := s.candidates(ignore)
	cost := make([]int, len(s.layout.nodes))
	for _, node := range nodes {
		harmful := s.harmfulFlaws(node, ignore)
		repair := byItself
		if harmful&faultyDevice != 0 {
			for _, d := range s.devicesFor(node, min(s.slotsOn(node, ignore), s.atOnce), ignore) {
				repair = max(repair, repairOf(d))
			}
		}
		cost[node] = int(harmful&^busy)*(byRepair+1) + repair
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(cost[a], cost[b]) })
	surplus := -s.atOnce
	for i, node := range nodes {
		surplus += s.slotsOn(node, ignore)
		if surplus >= 0 {
			nodes = nodes[:i+1]
			break
		}
	}
	for i, node := range slices.Backward(nodes) { // A large node may make up for some that came before it.
		if slots := s.slotsOn(node, ignore); slots <= surplus && cost[node] > 0 {
			surplus -= slots
			nodes = slices.Delete(nodes, i, i+1)
		}
	}
	return nodes
}

// countNodes counts the nodes that pass a test.
func (s *survey) countNodes(test func(n *Node) bool) (count int) {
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
			total += free
			mostOnOne = max(mostOnOne, free)
			tasks = min(tasks+int(min(free/p.amount, unbounded)), unbounded)
		}
	}
	return total, mostOnOne, tasks
}
