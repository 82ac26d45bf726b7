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
		s.fit = &fit{need: smaller, flaws: r.flaws, domain: r.domain, domains: r.domains, filters: r.filters}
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
	if s.toFix&busy != 0 && s.toFix&reserved == 0 && e.room.allowance(r, nil).outside < r.atOnce {
		// It must wait for nodes anyway, and those of a reservation would spare it the quota.
		inside, _ := s.split(s.toFix)
		s.onlyReserved = inside >= r.atOnce
	}
	nodes := s.closest(s.toFix)
	found = slices.Concat(found, s.lacking(nodes), s.unselected(nodes), e.reservedAway(s, nodes), e.closedOff(s, nodes))
	if s.toFix&offTopology != 0 {
		found = append(found, s.spread(s.toFix&^offTopology))
	}
	causes := s.outOfUse(nodes, s.toFix, outOfUse)
	if !tooLarge { // Otherwise the numbers would be those of a task that nobody asked for.
		causes = append(causes, e.occupied(s)...)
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
		if score > best || score == best && s.flawsOf(node) < s.flawsOf(closest) {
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
	now := s.toFix &^ (busy | outOfUse)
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
	if perNode := s.mostOnOneNode(); b.Detail == nil || least >= s.atOnce && perNode > 0 {
		b.Resource = resourceTasks
		b.Needed = int64(s.atOnce)
		b.Available = int64(fits)
		b.Detail = Gang{Tasks: s.atOnce, Fit: fits, PerTask: 1, PerNode: perNode}
	}
	return b
}

// outOfUse names the unavailable nodes and the faulty devices among some nodes, which would hold the
// request without the flaws in ignore. It names only the flaws in named.
func (s *survey) outOfUse(nodes []int, ignore, named flaws) (found []Blocker) {
	if ignore&named == 0 {
		return nil
	}
	alike := func(flaw flaws) int { // It counts all the nodes that a flaw rules out, not only those that are named.
		return s.countNodes(func(n *Node) bool { return s.slotsOn(n.index, ignore) > s.slotsOn(n.index, ignore&^flaw) })
	}
	down, faulty := alike(paused|unavailable), alike(faultyDevice)
	surplus := -s.atOnce
	for _, node := range nodes {
		surplus += s.slotsOn(node, ignore)
	}
	for _, node := range nodes {
		n := s.layout.nodes[node]
		harmful := s.harmfulFlaws(node, ignore) & named
		if harmful&(paused|unavailable) != 0 {
			found = append(found, nodeDown(n, down))
		}
		if harmful&faultyDevice == 0 {
			continue
		}
		slots := s.slotsOn(node, ignore)
		spared := min(max(surplus, 0), slots-s.slotsOn(node, ignore&^faultyDevice))
		surplus -= spared
		for _, d := range s.devicesFor(node, slots-spared, ignore) {
			column := s.layout.column[d.Resource]
			found = append(found, Blocker{
				Code: model.DeviceUnhealthy, Resource: d.Resource, Nodes: faulty, Detail: FaultyDevice{n.Name, d},
				Needed: s.layout.installed.row(node)[column], Available: s.layout.usable.row(node)[column], WaitingHelps: repairOf(d) == byItself,
				Fixes: []Fix{{Kind: ClearDevice, Name: n.Name, Key: d.ID, Recovered: d.Healthy}},
			})
		}
	}
	return found
}

// nodeDown is the blocker for a node that takes no tasks.
func nodeDown(n *Node, alike int) Blocker {
	b := Blocker{Code: model.NodeUnavailable, Nodes: alike, WaitingHelps: n.Paused, Detail: NodeDown{n.Name, n.Reason, n.State, n.Since}}
	isDrained := n.State == model.NodeDrained || n.State == model.NodeDraining
	isByFault := n.Info.FaultKind != "" && n.Reason == n.Info.Fault
	switch {
	case !isDrained:
		b.Fixes = []Fix{{Kind: ReviveNode, Name: n.Name}}
	case isByFault && n.Info.FaultKind == model.FaultLaunch, !isByFault && !n.Paused:
		b.Fixes = []Fix{{Kind: ResumeNode, Name: n.Name}}
	}
	if isDrained && n.Info.FaultKind == model.FaultDisk {
		b.Fixes = append(b.Fixes, Fix{Kind: FreeDisk, Name: n.Name})
	}
	return b
}

// These say what it takes to use a faulty device again, the least first.
const (
	byItself = iota
	byClearing
	byRepair
)

func repairOf(d model.Device) int {
	switch {
	case d.Transient && !d.SetAside:
		return byItself
	case d.Healthy:
		return byClearing
	}
	return byRepair
}

// devicesFor picks as many of a node's faulty devices as some tasks need, those that are easiest to get back.
func (s *survey) devicesFor(node, tasks int, ignore flaws) (picked []model.Device) {
	for _, p := range s.need {
		faulty := slices.DeleteFunc(slices.Clone(s.layout.nodes[node].Devices), func(d model.Device) bool { return d.Usable() || d.Resource != p.resource })
		slices.SortStableFunc(faulty, func(a, b model.Device) int { return repairOf(a) - repairOf(b) })
		missing := p.amount*int64(tasks) - s.freeOn(node, ignore&^faultyDevice)[p.column]
		picked = append(picked, faulty[:min(int(max(missing, 0)), len(faulty))]...)
	}
	return picked
}

// cappedWhenEmpty finds a node that has resources for more of the request's tasks than its MaxTasks.
func (s *survey) cappedWhenEmpty() TaskCap {
	resources := s.need[:len(s.need)-1] // The last portion is that of tasksColumn.
	perNode := cmp.Or(s.mostOnOneNode(), unbounded)
	for i, n := range s.layout.nodes {
		if int64(min(resources.slots(s.layout.installed.row(i)), perNode)) > n.maxTasks() {
			return TaskCap{Node: n.Name, MaxTasks: n.Info.MaxTasks}
		}
	}
	return TaskCap{}
}
