package sched

import (
	"cmp"
	"slices"
)

// tally counts a request's slots in each domain. When a task starts or ends, it recounts
// only that task's node.
type tally struct {
	room       *room
	request    *request
	holds      []*hold
	slots      []int  // by node
	isReserved []bool // by node: how its slots were counted
	total      int
	domains    []domainSlots
	parts      makeupTally
}

type domainSlots struct{ reserved, outside int }

func (d domainSlots) total() int { return d.reserved + d.outside }

func (d domainSlots) within(a allowance) int { return min(a.all, d.reserved+min(d.outside, a.outside)) }

func (m *room) tally(r *request, holds []*hold) *tally {
	t := &tally{
		room: m, request: r, holds: holds, slots: make([]int, len(m.layout.nodes)), isReserved: make([]bool, len(m.layout.nodes)),
		domains: make([]domainSlots, len(r.domains)), parts: newMakeupTally(makeup{r.choices, r.quorums}),
	}
	t.recountAll()
	return t
}

func (t *tally) recountAll() {
	for _, node := range t.request.nodes {
		t.recount(node)
	}
}

// fits gives the same answer as tally(r, nil).fits(), but stops at the first node that settles it.
func (m *room) fits(r *request) bool {
	if r.isIntricate() {
		return m.tally(r, nil).fits()
	}
	allowed := m.allowance(r, nil)
	domains := make([]domainSlots, len(r.domains))
	return slices.ContainsFunc(r.nodes, func(node int) bool {
		d := &domains[r.domainOf(node)]
		d.add(m.slots(r, node, nil), r.isReserved(node))
		return d.within(allowed) >= r.atOnce
	})
}

func (d *domainSlots) add(slots int, reserved bool) {
	if reserved {
		d.reserved += slots
	} else {
		d.outside += slots
	}
}

func (t *tally) recount(node int) {
	slots := t.room.slots(t.request, node, t.holds)
	if slots == 0 && t.slots[node] == 0 {
		return
	}
	d := &t.domains[t.request.domainOf(node)]
	d.add(-t.slots[node], t.isReserved[node])
	t.isReserved[node] = t.request.isReserved(node)
	d.add(slots, t.isReserved[node])
	t.total += slots - t.slots[node]
	t.parts.recount(node, t.slots[node], slots)
	t.slots[node] = slots
}

// give is room.give, for the room that is being counted.
func (t *tally) give(task *Task, sign int64) {
	t.room.give(task, sign)
	if task.number == t.request.job.Number {
		t.request.count(task.Node.index, int(-sign))
	}
	t.recount(task.Node.index)
}

func (t *tally) allowance() allowance { return t.room.allowance(t.request, t.holds) }

func (t *tally) fits() bool {
	if t.total < t.request.atOnce {
		return false
	}
	allowed := t.allowance()
	hasSlots := slices.ContainsFunc(t.domains, func(d domainSlots) bool { return d.within(allowed) >= t.request.atOnce })
	return hasSlots && t.isComposable()
}

// isComposable reports whether a request that has enough slots also has the right ones.
func (t *tally) isComposable() bool {
	return !t.request.isIntricate() || t.parts.mayHold(t.request.atOnce) && t.choose() != nil
}

// hasNodes reports whether the request would fit if it had no limits.
func (t *tally) hasNodes() bool {
	return slices.ContainsFunc(t.domains, func(d domainSlots) bool { return d.total() >= t.request.atOnce })
}

// choose picks a node for each task that starts at once, or returns nil.
func (t *tally) choose() []int {
	r := t.request
	for _, domain := range t.bestDomains() {
		candidates := slices.DeleteFunc(slices.Clone(r.nodes), func(node int) bool { return t.slots[node] == 0 || r.domainOf(node) != domain })
		slices.SortFunc(candidates, func(a, b int) int { return cmp.Or(t.room.compare(a, b), a-b) })
		if !r.isIntricate() {
			return t.fill(candidates)
		}
		for _, nodes := range r.within(candidates) {
			if chosen := t.compose(nodes); chosen != nil {
				return chosen
			}
		}
	}
	return nil
}

// bestDomains lists the domains that have enough slots. Those that hold most of what the
// request wants come first, and among equals the smallest.
func (t *tally) bestDomains() (domains []int) {
	r := t.request
	allowed := t.allowance()
	useful := func(domain int) int { return min(t.domains[domain].within(allowed), max(r.wants, r.atOnce)) }
	for domain := range t.domains {
		if useful(domain) >= r.atOnce {
			domains = append(domains, domain)
		}
	}
	slices.SortStableFunc(domains, func(a, b int) int {
		return cmp.Or(useful(b)-useful(a), t.domains[a].total()-t.domains[b].total())
	})
	return domains
}

// fill takes the slots of one node after the other.
func (t *tally) fill(nodes []int) []int {
	chosen := make([]int, 0, t.request.atOnce)
	for _, node := range nodes {
		for range min(t.slots[node], t.request.atOnce-len(chosen)) {
			chosen = append(chosen, node)
		}
	}
	return chosen
}
