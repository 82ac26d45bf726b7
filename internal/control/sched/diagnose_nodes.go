package sched

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// checkNodes finds what keeps a request off own nodes.
func (e *exam) checkNodes(r *request) (s *survey, found []Blocker) {
	s = newSurvey(r, e.room)
	if len(r.layout.nodes) == 0 {
		return s, []Blocker{{Code: model.NodeUnavailable, Detail: NodeDown{}, Fixes: []Fix{{Kind: JoinNodes, To: int64(r.atOnce)}}}}
	}
	tooLarge := s.tasks(allFlaws) == 0
	if tooLarge {
		// Go on with the largest task that a node could take, to find the other blockers too.
		var smaller need
		found, smaller = s.tooLarge()
		s.request = r.clone()
		s.fit = &fit{need: smaller, flaws: r.flaws, domain: r.domain, domains: r.domains}
	}
	if most := s.tasks(allFlaws); most < r.atOnce {
		domain, usable := s.best(busy)
		cause := Blocker{
			Code: model.NeverFits, Resource: resourceTasks, Needed: int64(r.atOnce), Available: int64(most), Detail: TooFewNodes{s.cappedWhenEmpty()},
			Fixes: []Fix{{Kind: JoinNodes, Key: r.domains[domain], To: int64(r.atOnce - usable)}},
		}
		return s, append(found, s.gang([]Blocker{cause}))
	}
	s.narrow()
	nodes := s.closest(s.toFix)
	found = slices.Concat(found, s.lacking(nodes), s.unselected(nodes), e.reservedAway(s, nodes))
	if s.toFix&offTopology != 0 {
		found = append(found, s.spread(s.toFix&^offTopology))
	}
	causes := s.outOfUse(nodes, s.toFix)
	if !tooLarge { // Otherwise the numbers would be those of a task that nobody asked for.
		causes = append(causes, e.occupied(s, nodes)...)
	}
	if r.atOnce > 1 && len(causes) > 0 {
		return s, append(found, s.gang(causes))
	}
	return s, append(found, causes...)
}

// tooLarge compares a task with the node that comes closest to holding it. It also returns the
// task cut down to that node's size.
func (s *survey) tooLarge() (found []Blocker, smaller need) {
	closest, best := 0, -1.0
	for node := range s.layout.nodes {
		var score float64
		for _, p := range s.need {
			score += min(float64(s.layout.installed.row(node)[p.column])/float64(p.amount), 1)
		}
		if score > best {
			closest, best = node, score
		}
	}
	for _, p := range s.need {
		if has := s.layout.installed.row(closest)[p.column]; has < p.amount {
			short := s.countNodes(func(n *Node) bool { return s.layout.installed.row(n.index)[p.column] < p.amount })
			elsewhere := short < len(s.layout.nodes)
			named, most := closest, has
			for node := range s.layout.nodes { // If no node has enough, name the one that has most.
				if other := s.layout.installed.row(node)[p.column]; !elsewhere && other > most {
					named, most = node, other
				}
			}
			fix := Fix{Kind: LowerRequest, Key: p.resource, To: most}
			detail := TooLarge{Node: s.layout.nodes[named].Name, Elsewhere: elsewhere}
			if _, exists := s.layout.column[p.resource]; !exists {
				detail.Kinds = s.layout.deviceKinds
			}
			if most == 0 {
				fix = Fix{Kind: JoinNodes, To: int64(s.atOnce)}
			}
			found = append(found, Blocker{
				Code: model.NeverFits, Resource: p.resource, Needed: p.amount, Available: most, Nodes: short,
				Detail: detail, Fixes: []Fix{fix},
			})
			p.amount = has
		}
		if p.amount > 0 {
			smaller = append(smaller, p)
		}
	}
	return found, smaller
}

// gang gathers the causes for which not all of a gang's tasks fit.
func (s *survey) gang(causes []Blocker) Blocker {
	now := s.toFix &^ (busy | faultyDevice | unavailable)
	if s.toFix == allFlaws {
		now = 0
	}
	fits := s.tasks(now)
	nodes := s.candidates(s.toFix)
	b := Blocker{Code: model.GangUnschedulable, WaitingHelps: waitingHelps(causes), Causes: causes}
	// The blocker is about the resource that has room for the fewest tasks.
	least := unbounded + 1
	for _, p := range s.need {
		if total, _, tasks := s.supply(p, nodes, now); tasks < least {
			least = tasks
			b.Resource = p.resource
			b.Needed = p.amount * int64(s.atOnce)
			b.Available = total
			if total >= b.Needed { // There is enough, but in pieces that are too small.
				b.Available = p.amount * int64(fits)
			}
			b.Detail = Gang{Tasks: s.atOnce, Fit: fits, PerTask: p.amount}
		}
	}
	if perNode := s.job.Demand.TasksPerNode; b.Detail == nil || least >= s.atOnce && perNode > 0 {
		b.Resource = resourceTasks
		b.Needed = int64(s.atOnce)
		b.Available = int64(fits)
		b.Detail = Gang{Tasks: s.atOnce, Fit: fits, PerTask: 1, PerNode: perNode}
	}
	return b
}

// outOfUse names the unavailable nodes and the faulty devices among some nodes.
func (s *survey) outOfUse(nodes []int, of flaws) (found []Blocker) {
	alike := func(flaw flaws) int { // It counts all the nodes that a flaw rules out, not only those that are named.
		return s.countNodes(func(n *Node) bool { return s.slotsOn(n.index, of) > s.slotsOn(n.index, of&^flaw) })
	}
	down, faulty := alike(unavailable), alike(faultyDevice)
	for _, node := range nodes {
		n := s.layout.nodes[node]
		harmful := s.harmfulFlaws(node, of)
		if harmful&unavailable != 0 {
			fix := Fix{Kind: ReviveNode, Name: n.Name}
			if n.State == model.NodeDrained || n.State == model.NodeDraining {
				fix.Kind = ResumeNode
			}
			found = append(found, Blocker{
				Code: model.NodeUnavailable, Nodes: down, Detail: NodeDown{n.Name, n.Reason, n.State, n.Since}, Fixes: []Fix{fix},
			})
		}
		for _, d := range n.Devices {
			if harmful&faultyDevice != 0 && !d.Usable() && s.job.Demand.PerTask.Devices[d.Resource] > 0 {
				column := s.layout.column[d.Resource]
				found = append(found, Blocker{
					Code: model.DeviceUnhealthy, Resource: d.Resource, Nodes: faulty, Detail: FaultyDevice{n.Name, d},
					Needed: s.layout.installed.row(node)[column], Available: s.layout.usable.row(node)[column],
					Fixes: []Fix{{Kind: ClearDevice, Name: n.Name, Key: d.ID, Recovered: d.Healthy}},
				})
			}
		}
	}
	return found
}

// occupied finds the resources that running tasks hold.
func (e *exam) occupied(s *survey, closest []int) (found []Blocker) {
	if s.toFix&busy == 0 {
		return nil
	}
	now := s.toFix &^ busy
	nodes := s.candidates(s.toFix)
	// Blame the resources that are short on all the nodes together, or else those that are short on the closest.
	short := slices.DeleteFunc(slices.Clone(s.need), func(p portion) bool {
		_, _, tasks := s.supply(p, nodes, now)
		return tasks >= s.atOnce
	})
	counted := nodes
	if len(short) == 0 {
		counted = closest
		short = slices.DeleteFunc(slices.Clone(s.need), func(p portion) bool {
			return !slices.ContainsFunc(closest, func(node int) bool {
				return s.freeOn(node, now)[p.column]/p.amount < int64(min(s.slotsOn(node, s.toFix), s.atOnce))
			})
		})
	}
	for _, p := range short {
		total, mostOnOne, tasks := s.supply(p, counted, now)
		detail := Shortage{Free: total, MostOnOne: mostOnOne, Holders: e.nodeHolders(p, counted)}
		b := Blocker{Code: model.InsufficientResources, Resource: p.resource, Needed: p.amount, Available: mostOnOne, WaitingHelps: true}
		if s.atOnce > 1 {
			if tasks >= s.atOnce { // There is enough, but some of it is where a task cannot use it.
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
		if wanted := s.job.Demand.Reservation; wanted != "" && wanted != model.NoReservation && s.toFix&reserved == 0 {
			b.Code = model.ReservationUnavailable
			detail.Reservation = wanted
		}
		if p.column == tasksColumn {
			n := s.tightest(counted, now)
			detail.Capped = TaskCap{Node: n.Name, MaxTasks: n.Info.MaxTasks}
			b.Fixes = []Fix{{Kind: RaiseMaxTasks, Name: n.Name}}
		}
		b.Detail = detail
		found = append(found, b)
	}
	if len(found) == 0 {
		found = []Blocker{{
			Code: model.ParallelismLimit, Resource: resourceTasks, Needed: int64(s.job.Demand.TasksPerNode + 1),
			Available: int64(s.job.Demand.TasksPerNode), Nodes: len(nodes), WaitingHelps: true, Detail: PerNodeCap{},
		}}
	}
	found[0].Causes = s.wouldHelp(now)
	return found
}

// tightest finds the node that has the file descriptors for the fewest further tasks.
func (s *survey) tightest(nodes []int, ignore flaws) *Node {
	left := func(node int) int64 { return s.freeOn(node, ignore)[tasksColumn] }
	return s.layout.nodes[slices.MinFunc(nodes, func(a, b int) int { return cmp.Compare(left(a), left(b)) })]
}

// cappedWhenEmpty finds a node that has resources for more of the request's tasks than its MaxTasks.
func (s *survey) cappedWhenEmpty() TaskCap {
	resources := s.need[:len(s.need)-1] // The last portion is that of tasksColumn.
	perNode := cmp.Or(s.job.Demand.TasksPerNode, unbounded)
	for i, n := range s.layout.nodes {
		if int64(min(resources.slots(s.layout.installed.row(i)), perNode)) > n.maxTasks() {
			return TaskCap{Node: n.Name, MaxTasks: n.Info.MaxTasks}
		}
	}
	return TaskCap{}
}

// wouldHelp finds what else would make room at once, besides the end of other tasks.
func (s *survey) wouldHelp(now flaws) (causes []Blocker) {
	if extra := (faultyDevice | unavailable) &^ now; s.tasks(now|extra) > s.tasks(now) {
		causes = slices.DeleteFunc(s.outOfUse(s.closest(now|extra), now|extra), func(b Blocker) bool {
			return b.Code == model.NodeUnavailable && now&unavailable != 0 || b.Code == model.DeviceUnhealthy && now&faultyDevice != 0
		})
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

func (e *exam) nodeHolders(p portion, nodes []int) Holders {
	if !e.full {
		return Holders{}
	}
	among := make([]bool, len(e.room.layout.nodes))
	for _, node := range nodes {
		among[node] = true
	}
	held := map[*Job]int64{}
	e.cluster.tasks.Scan(func(t *Task) bool {
		if amount := p.of(t.Job); t.Node.Job == 0 && among[t.Node.index] && amount > 0 {
			held[t.Job] += amount
		}
		return true
	})
	return topHolders(held)
}
