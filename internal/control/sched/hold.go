package sched

import "slices"

// hold is room kept for a job that cannot start yet. A job behind it may start
// only if it ends first, or fits in what will be left over.
type hold struct {
	job   *Job
	start int64 // when the job is expected to start, or never if that is unknown
	// What will be left over once it has started, by node and by limit.
	free   map[int][]int64
	spare  map[int]int64
	covers []bool  // by node: whether it is in free
	tasks  []*Task // those that are to start, if it is known when

	limit      int // the limit that the job waits for, or onNodes
	isDeep     bool
	hasBlocked bool // it has kept another job waiting
	// preempts marks room that victims are leaving. It serves the job's whole class.
	preempts bool
}

const onNodes = -1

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

func newHold(r *request, start int64, limit int) *hold {
	return &hold{job: r.job, start: start, free: map[int][]int64{}, spare: map[int]int64{}, covers: make([]bool, len(r.layout.nodes)), limit: limit}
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
		h.covers[node] = true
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
	if h.covers[t.Node.index] {
		m.layout.addTask(h.free[t.Node.index], t, -1)
	}
	if len(h.spare) > 0 {
		h.charge(m.config.chargesOf(t), 1)
	}
}

func (h *hold) charge(charges []charge, tasks int) {
	for _, ch := range charges {
		if _, isHeld := h.spare[ch.limit]; isHeld {
			h.spare[ch.limit] -= ch.amount * int64(tasks)
		}
	}
}
