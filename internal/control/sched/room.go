package sched

import (
	"cmp"
	"math"
	"slices"
)

// room is what is free, on nodes and under limits. Each pass and each forecast
// has its own.
type room struct {
	config *config
	layout *layout
	free   table
	spare  []int64 // by limit

	most    []int64 // the most that any node has free in each column; nil if that is not known
	scratch *room   // the last answer of borrow
}

func (c *Cluster) room() *room {
	l := c.layout()
	m := &room{config: c.config, layout: l, free: l.usable.clone(), spare: c.spareByLimit()}
	for i, n := range l.nodes {
		free := m.free.row(i)
		l.add(free, n.used, -1)
		free[tasksColumn] -= int64(n.tasks)
		free[occupancyColumn] -= int64(n.tasks)
		free[exclusiveColumn] -= int64(n.exclusive)
	}
	return m
}

func (c *Cluster) spareByLimit() []int64 {
	spare := make([]int64, len(c.config.limits))
	for i := range spare {
		usage := c.usageOf(&c.config.limits[i])
		spare[i] = usage.Free()
	}
	return spare
}

func (m *room) clone() *room {
	return &room{config: m.config, layout: m.layout, free: m.free.clone(), spare: slices.Clone(m.spare)}
}

// borrow is a clone that lasts until the next call, which uses its memory again.
func (m *room) borrow() *room {
	if m.scratch == nil {
		m.scratch = m.clone()
		return m.scratch
	}
	copy(m.scratch.free.cells, m.free.cells)
	copy(m.scratch.spare, m.spare)
	m.scratch.most = nil
	return m.scratch
}

// isFullFor reports whether none of a request's nodes has the resources for one of its tasks.
func (m *room) isFullFor(r *request) bool {
	if m.most != nil && r.need.slots(m.most) == 0 {
		return true
	}
	isFull := !slices.ContainsFunc(r.nodes, func(node int) bool { return r.need.slots(m.free.row(node)) > 0 })
	// In a full cluster, that settles most of the requests to come without a search.
	if isFull && m.most == nil && 2*len(r.nodes) >= len(m.layout.nodes) {
		m.most = m.free.maxima()
	}
	return isFull
}

// give frees what a task holds, or with a sign of -1 takes it. The task must be on an own
// node, since a pool's job keeps its slots for its next tasks.
func (m *room) give(t *Task, sign int64) {
	m.layout.addTask(m.free.row(t.Node.index), t, sign)
	m.charge(m.config.chargesOf(t), int(-sign))
	m.most = nil
}

func (m *room) charge(charges []charge, tasks int) {
	for _, ch := range charges {
		m.spare[ch.limit] -= ch.amount * int64(tasks)
	}
}

// chargesOf lists what a task is charged. The caller must not change the result.
func (c *config) chargesOf(t *Task) []charge {
	if t.chargedBy == c {
		return t.charges
	}
	charges := c.chargesFor(t.Job, &t.holds, nil)
	if len(charges) > 0 && c.reservationUsedBy(t) != nil {
		return withoutQuotas(charges)
	}
	return charges
}

func withoutQuotas(charges []charge) []charge {
	return slices.DeleteFunc(charges, func(ch charge) bool { return ch.isQuota })
}

// slots is how many of a request's tasks one node takes without touching what is held.
func (m *room) slots(r *request, node int, holds []*hold) int {
	slots := r.slotsIn(m.free.row(node), node)
	if slots == 0 || r.flawsOf(node) != 0 {
		return 0
	}
	for _, h := range holds {
		if !h.covers[node] || !h.isOutlastedBy(r.deadline) {
			continue
		}
		left := h.free[node]
		slots = min(slots, r.need.slots(left))
		// An exclusive job must not share the node with the hold's job, and the other way round.
		if slots == 0 || r.job.Demand.Exclusive || left[exclusiveColumn] < 0 {
			return 0
		}
	}
	return slots
}

// allowance is how many tasks a request's limits allow: in all, and outside reservations.
type allowance struct{ all, outside int }

func (m *room) allowance(r *request, holds []*hold) allowance {
	a := allowance{unbounded, unbounded}
	for _, ch := range r.charges {
		if tasks := ch.tasksIn(m.spareFor(r, ch, holds)); ch.isQuota {
			a.outside = min(a.outside, tasks)
		} else {
			a.all = min(a.all, tasks)
		}
	}
	return a
}

// spareFor is how much a request may take of a charge's limit without touching what is held.
func (m *room) spareFor(r *request, ch charge, holds []*hold) int64 {
	spare := m.spare[ch.limit]
	if ch.skipped {
		spare = math.MaxInt64
	}
	for _, h := range holds {
		// A victim that skips quotas must not take back what it was stopped to free.
		if !h.isOutlastedBy(r.deadline) || ch.skipped && !h.preempts {
			continue
		}
		if left, isHeld := h.spare[ch.limit]; isHeld {
			spare = min(spare, left)
		}
	}
	return spare
}

// refuses reports whether one of a request's limits has too little left for it.
func (m *room) refuses(r *request, ch charge) bool {
	return !ch.skipped && ch.tasksIn(m.spare[ch.limit]) < r.atOnce
}

func (ch charge) tasksIn(spare int64) int { return int(min(max(spare, 0)/ch.amount, unbounded)) }

// find chooses a node for each of the tasks that a request starts at once, or
// returns nil.
func (m *room) find(r *request, holds []*hold) []int {
	allowed := m.allowance(r, holds)
	switch {
	case allowed.all < r.atOnce:
		return nil
	case r.atOnce > 1 || r.isIntricate() || r.domain != nil && r.pinned == anyDomain:
		return m.tally(r, holds).choose()
	}
	takes := func(node int) bool { return m.slots(r, node, holds) > 0 && (allowed.outside > 0 || r.isReserved(node)) }
	// The best node only gets better as it fills up, so try the last one first.
	if r.last >= 0 && takes(r.last) {
		return []int{r.last}
	}
	best := -1
	for _, node := range r.nodes {
		if takes(node) && (best < 0 || m.compare(node, best) < 0) {
			best = node
		}
	}
	if best < 0 {
		return nil
	}
	return []int{best}
}

// compare ranks nodes. Reserved nodes come first, since they are paid for. Then come those with
// the fewest idle devices, and then the fullest, so that whole nodes stay free.
func (m *room) compare(a, b int) int {
	if isA, isB := m.layout.reservation[a] != nil, m.layout.reservation[b] != nil; isA != isB {
		if isA {
			return -1
		}
		return 1
	}
	freeA, freeB := m.free.row(a), m.free.row(b)
	var devices int64
	for column := firstDeviceColumn; column < len(freeA); column++ {
		devices += max(freeA[column], 0) - max(freeB[column], 0)
	}
	return cmp.Or(cmp.Compare(devices, 0), cmp.Compare(freeA[cpuColumn], freeB[cpuColumn]), cmp.Compare(freeA[memoryColumn], freeB[memoryColumn]))
}
