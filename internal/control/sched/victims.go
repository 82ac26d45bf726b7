package sched

import (
	"cmp"
	"slices"
)

// fewestVictims frees groups of tasks until a request fits, and returns them. If it cannot fit,
// it frees none and returns nil. Finding the fewest is a set cover problem, so the search is
// greedy: it takes the cheapest next slot, and at the end spares the groups that did not matter.
func fewestVictims(counted *tally, among *candidates) []*victimGroup {
	s := &victimSearch{counted, among, make([]cost, len(among.onNode))}
	nodesOf := make([][]int, len(counted.domains))
	for _, node := range counted.request.nodes {
		domain := counted.request.domainOf(node)
		nodesOf[domain] = append(nodesOf[domain], node)
	}
	var best []*victimGroup
	for domain, ofDomain := range nodesOf {
		for _, nodes := range counted.request.within(ofDomain) {
			victims := s.clear(domain, nodes)
			if s.fits() {
				victims = s.spare(victims, s.fits)
				if best == nil || costOf(victims).compare(costOf(best)) < 0 {
					best = victims
				}
			}
			s.set(victims, false)
		}
	}
	s.set(best, true)
	return best
}

type victimSearch struct {
	*tally
	*candidates
	floors []cost // by node: the result of floor, or zero until that is worked out
}

// set marks groups as victims and frees their room, or takes that back.
func (s *victimSearch) set(groups []*victimGroup, freed bool) {
	sign := int64(-1)
	if freed {
		sign = 1
	}
	for _, u := range groups {
		u.freed = freed
		for _, t := range u.tasks {
			s.give(t, sign)
			s.floors[t.Node.index] = cost{}
		}
	}
}

// cost is how many tasks are stopped, and the rank of the least expendable.
type cost struct{ tasks, rank int }

func (c cost) compare(other cost) int { return cmp.Or(c.tasks-other.tasks, c.rank-other.rank) }

func costOf(groups []*victimGroup) (c cost) {
	for _, u := range groups {
		c = cost{c.tasks + len(u.tasks), max(c.rank, u.rank)}
	}
	return c
}

// clear frees slots on some nodes of one domain, first for the request's quorums. Then it frees room under the limits.
func (s *victimSearch) clear(domain int, nodes []int) (victims []*victimGroup) {
	for _, q := range s.request.quorums {
		victims = append(victims, s.clearQuorum(q, nodes)...)
	}
	for s.slotsOn(nodes) < s.request.atOnce {
		cheapest := s.cheapestSlot(nodes)
		if cheapest == nil {
			return victims
		}
		s.set(cheapest, true)
		victims = append(victims, cheapest...)
	}
	return append(victims, s.freeUntil(s.fits, s.groups, func() (progress float64) {
		for _, ch := range s.request.charges {
			progress += min(float64(s.room.spare[ch.limit])/float64(ch.amount), float64(s.request.atOnce))
		}
		return progress + float64(min(s.domains[domain].reserved, s.request.atOnce))
	})...)
}

func (s *victimSearch) slotsOn(nodes []int) (slots int) {
	for _, node := range nodes {
		slots += s.slots[node]
	}
	return slots
}

// clearQuorum frees a slot on enough of those nodes that count for a quorum.
func (s *victimSearch) clearQuorum(q quorum, nodes []int) (victims []*victimGroup) {
	members := q.filter(nodes)
	for {
		full := slices.DeleteFunc(slices.Clone(members), func(node int) bool { return s.slots[node] > 0 })
		if len(members)-len(full) >= q.count {
			return victims
		}
		cheapest := s.cheapestSlot(full)
		if cheapest == nil {
			return victims
		}
		s.set(cheapest, true)
		victims = append(victims, cheapest...)
	}
}

// maxNodesTried bounds the search for a cheaper slot, once one is found.
const maxNodesTried = 32

// cheapestSlot finds the victims that give one more slot at the lowest cost. It tries the nodes
// in the order of their lower bounds.
func (s *victimSearch) cheapestSlot(nodes []int) (cheapest []*victimGroup) {
	for _, node := range nodes {
		if s.floors[node] == (cost{}) {
			s.floors[node] = s.floor(node)
		}
	}
	floors := slices.Clone(s.floors)
	for tried := 0; len(nodes) > 0 && tried < maxNodesTried; {
		node := slices.MinFunc(nodes, func(a, b int) int { return floors[a].compare(floors[b]) })
		if floors[node].tasks == unbounded || cheapest != nil && floors[node].compare(costOf(cheapest)) >= 0 {
			break
		}
		if groups := s.forOneSlot(node); groups != nil && (cheapest == nil || costOf(groups).compare(costOf(cheapest)) < 0) {
			cheapest = groups
		}
		floors[node].tasks = unbounded // Do not try this node again.
		if cheapest != nil {
			tried++
		}
	}
	return cheapest
}

// floor is a lower bound on the cost of one more slot on a node.
func (s *victimSearch) floor(node int) cost {
	if s.request.onePerNode && s.slots[node] > 0 {
		return cost{tasks: unbounded}
	}
	least := cost{1, unbounded}
	for _, p := range s.request.need {
		var largest, sum int64
		for _, u := range s.onNode[node] {
			if u.freed {
				continue
			}
			for _, t := range u.tasks {
				largest = max(largest, p.of(&t.holds))
				sum += p.of(&t.holds)
			}
			least.rank = min(least.rank, u.rank)
		}
		switch short := p.amount*int64(s.slots[node]+1) - s.room.free.row(node)[p.column]; {
		case short > sum || s.request.flawsOf(node) != 0:
			return cost{tasks: unbounded}
		case short > 0:
			least.tasks = max(least.tasks, int((short+largest-1)/largest))
		}
	}
	return least
}

// forOneSlot finds the groups whose end gives a node one more slot, or returns nil.
func (s *victimSearch) forOneSlot(node int) []*victimGroup {
	goal := s.slots[node] + 1
	gained := func() bool { return s.slots[node] >= goal }
	victims := s.freeUntil(gained, s.onNode[node], func() (progress float64) {
		for _, p := range s.request.need {
			progress += min(float64(s.room.free.row(node)[p.column])/float64(p.amount), float64(goal))
		}
		return progress - float64(max(s.request.intruders(s.room.free.row(node), node), 0))
	})
	if !gained() {
		s.set(victims, false)
		return nil
	}
	victims = s.spare(victims, gained)
	s.set(victims, false)
	return victims
}

// freeUntil frees, one by one, the group that brings most progress for each task that is stopped.
func (s *victimSearch) freeUntil(done func() bool, groups []*victimGroup, progress func() float64) (victims []*victimGroup) {
	for !done() {
		var best []*victimGroup
		before, most := progress(), 0.0
		for i, u := range groups {
			if u.freed {
				continue
			}
			s.set(groups[i:i+1], true)
			if gain := (progress() - before) / float64(len(u.tasks)); gain > most+1e-9 {
				best, most = groups[i:i+1], gain
			}
			s.set(groups[i:i+1], false)
		}
		if best == nil {
			break
		}
		s.set(best, true)
		victims = append(victims, best...)
	}
	return victims
}

// spare takes back the freed groups without which the goal still holds.
func (s *victimSearch) spare(victims []*victimGroup, holds func() bool) (needed []*victimGroup) {
	slices.SortFunc(victims, func(a, b *victimGroup) int { return b.rank - a.rank })
	for i, u := range victims {
		s.set(victims[i:i+1], false)
		if !holds() {
			s.set(victims[i:i+1], true)
			needed = append(needed, u)
		}
	}
	return needed
}
