package sched

import (
	"cmp"
	"slices"
	"sort"
)

// forecast plays the ends of tasks forward, in the order of endsBefore, and with them the
// edges of reservations and the starts of the jobs that room is held for.
type forecast struct {
	pass    *pass
	room    *room
	ended   int     // how many of the pass's running tasks have ended
	planned []*Task // the tasks that are not in the cluster yet, sorted by endsBefore
	holds   []*hold // those that it respects, and whose jobs have not started yet
	due     []*hold // those of them that have a time to start, the earliest first

	at   int64 // the time that it has reached, which may be never
	last *Task // the task whose end led there; nil if a pool's job had to end, or an edge had to come
	// unlimited is the job whose task, having no time limit, took it to never.
	unlimited *Job
}

func (p *pass) forecast() *forecast { return p.forecastIn(p.room.clone()) }

func (p *pass) forecastIn(m *room) *forecast {
	f := &forecast{pass: p, room: m, at: p.now.UnixNano(), planned: slices.Clone(p.plan.Starts)}
	f.planned = slices.DeleteFunc(f.planned, func(t *Task) bool { return t.inPool })
	sort.Slice(f.planned, func(a, b int) bool { return endsBefore(f.planned[a], f.planned[b]) })
	return f
}

// forecastBehind is a forecast for a job that must not delay those of some holds. It lasts until the next one is made.
func (p *pass) forecastBehind(holds []*hold) *forecast {
	f := p.forecastIn(p.room.borrow())
	f.holds = slices.Clone(holds)
	f.due = slices.DeleteFunc(slices.Clone(holds), func(h *hold) bool { return h.tasks == nil })
	slices.SortStableFunc(f.due, func(a, b *hold) int { return cmp.Compare(a.start, b.start) })
	return f
}

// nextEnd is the task that ends next, or nil.
func (f *forecast) nextEnd() *Task {
	running := f.pass.runningAt(f.ended)
	if len(f.planned) > 0 && (running == nil || endsBefore(f.planned[0], running)) {
		return f.planned[0]
	}
	return running
}

// runningAt is the task on own nodes that ends in some position, or nil. A pass lists them as far as its forecasts go.
func (p *pass) runningAt(position int) *Task {
	if position < len(p.running) {
		return p.running[position]
	}
	if p.listedAll {
		return nil
	}
	const atLeast = 64
	wanted := max(4*position, atLeast)
	p.running = make([]*Task, 0, min(wanted, p.cluster.tasks.Len()))
	p.cluster.tasks.Scan(func(t *Task) bool {
		if t.inPool {
			return true
		}
		p.running = append(p.running, t)
		return len(p.running) < wanted
	})
	p.listedAll = len(p.running) < wanted
	return p.runningAt(position)
}

// await moves on to the first time at which a request fits, and returns its nodes, or nil
// if it never fits. It changes the request.
func (f *forecast) await(r *request) []int {
	wasKnown := f.at != never
	counted := f.begin(r)
	for !counted.fits() {
		if f.step(counted) {
			continue
		}
		if t := f.nextEnd(); t != nil { // It has no time limit.
			f.end(t, counted)
			continue
		}
		// All that is left is what pools' jobs were granted.
		f.reach(never, counted)
		copy(f.room.spare, f.pass.emptyRoomAt(r.start).spare)
		f.last = nil
		break
	}
	if wasKnown && f.at == never && f.last != nil {
		f.unlimited = f.last.Job
	}
	return counted.choose()
}

// awaitKnown is await, but gives up where the time becomes unknown.
func (f *forecast) awaitKnown(r *request) []int {
	counted := f.begin(r)
	for !counted.fits() {
		if !f.step(counted) {
			return nil
		}
	}
	// The pass that starts the job will also find the room of the tasks that end at the same time, and may prefer it.
	for t := f.nextEnd(); t != nil && t.deadline == f.at; t = f.nextEnd() {
		f.end(t, counted)
	}
	return counted.choose()
}

func (f *forecast) begin(r *request) *tally {
	f.moveRequest(r)
	f.pass.forecastWork += len(r.nodes) / nodesPerStep
	return f.room.tally(r, f.holds)
}

// nodesPerStep is how many nodes take as long to count as one step of a forecast does.
const nodesPerStep = 4

// step plays the next thing that happens at a known time, and reports whether there was one.
// At one and the same time, tasks end first.
func (f *forecast) step(counted *tally) bool {
	end, start := int64(never), int64(never)
	t := f.nextEnd()
	if t != nil {
		end = t.deadline
	}
	if len(f.due) > 0 {
		start = f.due[0].start
	}
	edge := f.room.config.nextEdge(f.at)
	switch min(end, start, edge) {
	case never:
		return false
	case end:
		f.end(t, counted)
	case start:
		f.startNext(counted)
	default:
		f.reach(edge, counted)
		f.last = nil
	}
	return true
}

// end ends the task that nextEnd has returned.
func (f *forecast) end(t *Task, counted *tally) {
	if len(f.planned) > 0 && t == f.planned[0] {
		f.planned = f.planned[1:]
	} else {
		f.ended++
	}
	f.pass.forecastWork++
	counted.give(t, 1)
	f.reach(t.deadline, counted)
	f.last = t
}

// startNext turns the next hold that is due into the tasks that it was for.
func (f *forecast) startNext(counted *tally) {
	h := f.due[0]
	f.due = f.due[1:]
	f.reach(h.start, counted)
	f.holds = slices.DeleteFunc(f.holds, func(other *hold) bool { return other == h })
	counted.holds = f.holds
	f.pass.forecastWork += len(h.tasks)
	for _, t := range h.tasks {
		counted.give(t, -1)
	}
	f.plan(h.tasks...)
}

// reach moves the time on, and counts anew the nodes on which the request now runs into something else.
func (f *forecast) reach(at int64, counted *tally) {
	if at <= f.at {
		return
	}
	f.at = at
	r := counted.request
	start, deadline := r.start, r.deadline
	f.moveRequest(r)
	if f.room.config.hasEdgeBetween(start, r.start) || f.room.config.hasEdgeBetween(r.job.endOf(deadline)-1, r.job.endOf(r.deadline)-1) {
		f.takeSpareAt(r.start, start)
		f.pass.forecastWork += len(r.nodes) / nodesPerStep
		counted.recountAll()
		return
	}
	for _, h := range f.due {
		if h.isOutlastedBy(r.deadline) && !h.isOutlastedBy(deadline) {
			for _, t := range h.tasks {
				counted.recount(t.Node.index)
			}
		}
	}
}

// takeSpareAt has the quotas follow the reservations that have begun or ended between two times.
func (f *forecast) takeSpareAt(now, before int64) {
	then, earlier := f.pass.emptyRoomAt(now), f.pass.emptyRoomAt(before)
	for limit := range f.room.spare {
		f.room.spare[limit] += then.spare[limit] - earlier.spare[limit]
	}
}

// moveRequest has a request start at the forecast's time. If that is unknown, any time will do at which reservations allow it.
func (f *forecast) moveRequest(r *request) {
	switch {
	case f.at != never:
		r.moveTo(f.at)
	case len(f.room.config.edges) > 0:
		if at, exists := f.pass.chanceOf(r); exists {
			r.moveTo(at)
		}
	}
}

// start takes room for a task, and adds its end to the forecast.
func (f *forecast) start(t *Task) {
	f.room.give(t, -1)
	f.plan(t)
}

// plan adds the end of some tasks that end together.
func (f *forecast) plan(tasks ...*Task) {
	at := sort.Search(len(f.planned), func(i int) bool { return endsBefore(tasks[0], f.planned[i]) })
	f.planned = slices.Insert(f.planned, at, tasks...)
}
