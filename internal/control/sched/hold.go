package sched

import "slices"

// hold is room kept for a job that cannot start yet. A job behind it may start
// only if it ends first, or fits in what will be left over.
type hold struct {
	job   *Job
	start int64 // when the job is expected to start, or never if that is unknown
	// What will be left over once it has started, by node and by limit.
	free  map[int][]int64
	spare map[int]int64

	limit      int  // the limit that the job waits for, or onNodes
	hasBlocked bool // it has kept another job waiting
	// preempts marks room that victims are leaving. It serves the job's whole class.
	preempts bool
}

const onNodes = -1

// maxHolds bounds the forecasts of one pass.
const maxHolds = 8

func (h *hold) isOutlastedBy(deadline int64) bool { return h.start == never || deadline > h.start }

// withholds reports whether the hold keeps back anything that a task could use on one of its nodes now.
func (h *hold) withholds(node int, m *room) bool {
	free := m.free.row(node)
	if free[cpuColumn] <= 0 || free[memoryColumn] <= 0 || free[tasksColumn] <= 0 || free[exclusiveColumn] < 0 {
		return false
	}
	for column, left := range h.free[node] {
		// A hold always takes one of the node's tasks, which matters only if it is the last.
		if free[column] > max(left, 0) && (column != tasksColumn || left <= 0) {
			return true
		}
	}
	return false
}

func newHold(j *Job, start int64, limit int) *hold {
	return &hold{job: j, start: start, free: map[int][]int64{}, spare: map[int]int64{}, limit: limit}
}

// cover extends the hold to some nodes, and to the limits that a request needs in order to
// run on them. The request's tasks must be counted in the room already.
func (h *hold) cover(r *request, nodes []int, after *room) {
	var charges []charge
	if r.job.inPool() {
		charges = r.charges
	}
	for _, node := range nodes {
		h.free[node] = nil
		charges = append(charges, after.chargesOn(r, node)...)
	}
	for _, ch := range charges {
		if !ch.skipped {
			h.spare[ch.limit] = 0
		}
	}
	h.setLeftover(after)
}

// setLeftover sets what is left over to what is free in a room.
func (h *hold) setLeftover(after *room) {
	for node := range h.free {
		h.free[node] = slices.Clone(after.free.row(node))
	}
	for limit := range h.spare {
		h.spare[limit] = after.spare[limit]
	}
}

// take counts a task that starts behind the hold.
func (h *hold) take(t *Task, m *room) {
	if !h.isOutlastedBy(t.deadline) {
		return
	}
	if left, isHeld := h.free[t.Node.index]; isHeld {
		m.layout.addTask(left, t, -1)
	}
	h.charge(m.config.chargesOf(t, nil), 1)
}

func (h *hold) charge(charges []charge, tasks int) {
	for _, ch := range charges {
		if _, isHeld := h.spare[ch.limit]; isHeld {
			h.spare[ch.limit] -= ch.amount * int64(tasks)
		}
	}
}

// holdForRefused makes the holds of the jobs refused so far. It is put off until
// some job behind them could start, which in a full cluster is seldom.
func (p *pass) holdForRefused() {
	for _, r := range p.refused {
		limit := p.awaitedLimit(r)
		if len(p.holds) < maxHolds && p.isFirstInLine(r, limit) && p.couldEverFit(r) {
			p.holdFor(r, limit)
		}
	}
	p.refused = nil
}

// awaitedLimit is the limit that refuses a request, or onNodes.
func (p *pass) awaitedLimit(r *request) int {
	for _, ch := range r.charges {
		if p.room.refuses(r, ch) {
			return ch.limit
		}
	}
	return onNodes
}

// isFirstInLine reports whether no earlier hold is for the same limit or the
// same nodes. Holding room for every blocked job would leave the cluster idle;
// holding it for one would let a job that waits for GPUs starve one that does not.
func (p *pass) isFirstInLine(r *request, limit int) bool {
	return !slices.ContainsFunc(p.holds, func(h *hold) bool {
		if h.job == r.job || limit != onNodes || h.limit != onNodes {
			return h.job == r.job || limit == h.limit
		}
		for node := range h.free {
			if r.fit == nil || r.has(node) && r.flawsOf(node) == 0 {
				return true
			}
		}
		return false
	})
}

// couldEverFit reports whether a request would start if no task were running.
func (p *pass) couldEverFit(r *request) bool {
	if r.job.inPool() {
		allowed := p.emptyRoom().allowance(r, nil)
		return min(allowed.all, allowed.outside) >= r.atOnce+r.job.granted
	}
	alone := r.clone()
	clear(alone.onNode)
	return p.emptyRoom().fits(alone)
}

func (p *pass) emptyRoom() *room {
	if p.empty == nil {
		idle := *p.cluster
		idle.use = newLedger()
		p.empty = idle.room()
		p.empty.free = p.empty.layout.usable
	}
	return p.empty
}

func (p *pass) holdFor(r *request, limit int) {
	var nodes []int
	start := int64(never) // It is not known when a pool's machines will be given back.
	after := p.room
	if !r.job.inPool() {
		future := p.forecast()
		nodes = future.await(r.clone())
		if nodes == nil {
			return
		}
		start = future.at
		after = future.room
	} else if limit == onNodes {
		return
	}
	// If the start is unknown, so is what will have ended by then. Only what is
	// free now can be counted on.
	if start == never {
		after = p.room.clone()
	}
	for _, node := range nodes {
		after.give(newTask(r.job, r.layout.nodes[node], never), -1)
	}
	if r.job.inPool() {
		after.charge(r.charges, r.atOnce)
	}
	h := newHold(r.job, start, limit)
	h.cover(r, nodes, after)
	p.holds = append(p.holds, h)
}
