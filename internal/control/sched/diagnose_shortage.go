package sched

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// occupied finds what running tasks hold that a request needs.
func (e *exam) occupied(s *survey) (found []Blocker) {
	if s.toFix&busy == 0 {
		return nil
	}
	now := s.toFix &^ busy
	nodes := s.candidates(s.toFix)
	below := slices.DeleteFunc(slices.Clone(nodes), s.isAtCap)
	hasRoomAtCap := slices.ContainsFunc(nodes, func(node int) bool { return s.isAtCap(node) && s.need.slots(s.freeOn(node, now)) > 0 })
	if len(below) == 0 || hasRoomAtCap {
		found = append(found, Blocker{
			Code: model.ParallelismLimit, Resource: resourceTasks, Needed: int64(s.job.Demand.TasksPerNode + 1),
			Available: int64(s.job.Demand.TasksPerNode), Nodes: len(nodes) - len(below), WaitingHelps: true, Detail: PerNodeCap{},
		})
	} else {
		short := e.binding(s, now)
		for _, p := range short {
			if p == s.lock() {
				found = append(found, e.exclusion(s))
			} else {
				found = append(found, e.shortage(s, p, short))
			}
		}
	}
	found[0].Causes = s.wouldHelp(now)
	return found
}

// isAtCap reports whether a node runs as many of the job's tasks as its taskCountPerNode allows.
func (s *survey) isAtCap(node int) bool {
	return s.job.Demand.TasksPerNode > 0 && s.onNode[node] >= s.job.Demand.TasksPerNode
}

// binding picks resources that would let a request start if no task held them, and none of which
// can be left out. Given a choice, it picks those that are short where the request will fit first.
func (e *exam) binding(s *survey, now flaws) need {
	leaveOut := func(short need, among need) need {
		for _, p := range slices.Backward(among) {
			rest := slices.DeleteFunc(slices.Clone(short), func(other portion) bool { return other == p })
			if s.freeing(rest).tasks(now) >= s.atOnce {
				short = rest
			}
		}
		return short
	}
	all := slices.Concat(need{s.lock()}, s.need)
	indispensable := slices.DeleteFunc(slices.Clone(all), func(p portion) bool { return len(leaveOut(all, need{p})) < len(all) })
	if s.freeing(indispensable).tasks(now) >= s.atOnce {
		return indispensable
	}
	first := e.forecast().await(s.clone())
	plentiful := slices.DeleteFunc(slices.Clone(all), func(p portion) bool {
		return slices.ContainsFunc(first, func(node int) bool { return s.freeOn(node, now)[p.column] < p.amount })
	})
	return leaveOut(leaveOut(all, plentiful), all)
}

// freeing is the survey as it would be if no task held any of some resources.
func (s *survey) freeing(resources need) *survey {
	changed := *s
	changed.freed = resources
	return &changed
}

// shortage is the blocker for one of the resources that bind.
func (e *exam) shortage(s *survey, p portion, short need) Blocker {
	now := s.toFix &^ busy
	nodes := slices.DeleteFunc(s.candidates(s.toFix), s.isAtCap)
	counted := nodes
	if _, _, tasks := s.supply(p, nodes, now); tasks >= s.atOnce { // Some of it is where a task cannot use it.
		counted = s.freeing(short).candidates(now)
	}
	total, mostOnOne, tasks := s.supply(p, counted, now)
	detail := Shortage{Free: total, MostOnOne: mostOnOne, Holders: e.nodeHolders(s, p, counted)}
	b := Blocker{Code: model.InsufficientResources, Resource: p.resource, Needed: p.amount, Available: mostOnOne, WaitingHelps: true}
	if s.atOnce > 1 {
		if tasks >= s.atOnce {
			tasks = s.tasks(now)
		}
		b.Needed = p.amount * int64(s.atOnce)
		b.Available = p.amount * int64(tasks)
	}
	for _, node := range nodes {
		if s.freeOn(node, now)[p.column] < p.amount {
			b.Nodes++
		}
	}
	if s.onlyReserved {
		detail.Reservation = cmp.Or(s.awaitedOn(counted[0]), s.reservationOn(counted[0])).Name
	}
	if s.job.namesReservation() && s.toFix&reserved == 0 {
		b.Code = model.ReservationUnavailable
		detail.Reservation = s.job.Demand.Reservation
	}
	if p.column == tasksColumn {
		n := s.tightest(counted, now)
		detail.Capped = TaskCap{Node: n.Name, MaxTasks: n.Info.MaxTasks}
		b.Fixes = []Fix{{Kind: RaiseMaxTasks, Name: n.Name}}
	}
	b.Detail = detail
	return b
}

// tightest finds the node that has the file descriptors for the fewest further tasks.
func (s *survey) tightest(nodes []int, ignore flaws) *Node {
	left := func(node int) int64 { return s.freeOn(node, ignore)[tasksColumn] }
	return s.layout.nodes[slices.MinFunc(nodes, func(a, b int) int { return cmp.Compare(left(a), left(b)) })]
}

// wouldHelp finds what else would make room at once, besides the end of other tasks.
func (s *survey) wouldHelp(now flaws) (causes []Blocker) {
	if extra := outOfUse &^ now; s.tasks(now|extra) > s.tasks(now) {
		causes = s.outOfUse(s.closest(now|extra), now|extra, extra)
	}
	if s.domain != nil && now&offTopology == 0 && s.tasks(now|offTopology) >= s.atOnce {
		spread := s.spread(now)
		spread.WaitingHelps = true
		causes = append(causes, spread)
	}
	for i := range causes {
		causes[i].Optional = true
	}
	return causes
}

// nodeHolders finds the jobs that hold a resource on those of some nodes where more of it would
// make room for a task.
func (e *exam) nodeHolders(s *survey, p portion, nodes []int) Holders {
	if !e.full {
		return Holders{}
	}
	among := make([]bool, len(e.room.layout.nodes))
	for _, node := range nodes {
		tasks := int64(min(s.slotsOn(node, s.toFix), s.atOnce))
		among[node] = s.freeOn(node, s.toFix&^busy)[p.column] < p.amount*tasks
	}
	held := map[*Job]int64{}
	e.cluster.tasks.Scan(func(t *Task) bool {
		if t.Node.Job == 0 && among[t.Node.index] && p.of(&t.holds) > 0 {
			held[t.Job] += p.of(&t.holds)
		}
		return true
	})
	return topHolders(held)
}
