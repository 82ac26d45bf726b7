package sched

import (
	"slices"
	"sort"
	"time"

	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// Plan is what one pass has decided.
type Plan struct {
	Starts  []*Task      // a gang's are next to each other
	Grants  map[*Job]int // more slots for the jobs of pools
	Victims []Victim
	Moves   []Move // the jobs with other queues that this plan gives room to
	// Again says that another pass may start more, though nothing else changes.
	Again bool

	kept   []*Job
	inVain []*Job // the jobs that have preempted, only to find the room held for another
}

// Victim is a task that must make room for a job of higher priority.
type Victim struct {
	Task *Task
	For  *Job
}

// maxStarts keeps a pass, and the commit that follows it, short.
const maxStarts = 1000

// Decide makes one pass over the waiting jobs.
func (c *Cluster) Decide(now time.Time) *Plan {
	if len(c.classes) == 0 && len(c.machines) == 0 {
		return &Plan{}
	}
	return c.run(now, nil).finalPlan()
}

type pass struct {
	cluster *Cluster
	now     time.Time
	order   *order
	room    *room
	plan    Plan

	requests   map[*Job]*request
	full       map[shape]bool // the shapes for which no node has room
	refused    []*request     // the refused requests whose holds are still to be made
	holds      []*hold
	heldBack   map[*Job]*hold // the jobs that would have started but for a hold
	holdsAhead map[*Job]int   // for those jobs: how many holds there were at their turn

	firstHolds, depth int            // how many holds it has made for the first in line, and tried to make for others
	lookedPast        map[*class]int // how many refused jobs of a class it has gone on from
	forecastWork      int
	hasChance         map[*class]bool
	running           []*Task // the first of the tasks on own nodes to end
	listedAll         bool    // running has all of them

	claims     []*Task // the slots that preemption is clearing
	candidates *candidates
	mayPreempt bool // a refused job has the right to preempt

	empty   map[int64]*room // by the next edge: the room if no task ran
	cleared map[int]*room   // by priority: the room if no task ran that such a job may preempt
}

func (c *Cluster) run(now time.Time, subject *Job) *pass {
	p := &pass{
		cluster: c, now: now, order: c.newOrder(now, subject), room: c.room(),
		requests: make(map[*Job]*request, len(c.classes)), full: map[shape]bool{}, heldBack: map[*Job]*hold{},
		holdsAhead: map[*Job]int{}, empty: map[int64]*room{}, hasChance: map[*class]bool{},
	}
	kept := p.keptJobs(subject)
	for leaf := p.order.next(); leaf != nil; leaf = p.order.next() {
		if len(p.plan.Starts) >= maxStarts {
			p.plan.Again = true
			break
		}
		for len(kept) > 0 && kept[0].rank().compare(leaf.rank) <= 0 {
			if p.serve(p.request(kept[0])) == 0 {
				p.plan.kept = append(p.plan.kept, kept[0])
			}
			kept = kept[1:]
		}
		r := p.request(leaf.job)
		if tasks := p.serve(r); tasks > 0 || r.wants == 0 || r.refusedAlone || p.looksPast(leaf.class, r) {
			p.order.served(leaf, r.size(), tasks, tasks > 0 && r.wants > 0)
		} else {
			p.order.refused(leaf)
		}
	}
	p.plan.kept = append(p.plan.kept, kept...)
	for _, h := range p.holds {
		if h.hasBlocked && !h.isDeep && !slices.Contains(p.plan.kept, h.job) {
			p.plan.kept = append(p.plan.kept, h.job)
			p.plan.Again = true // The job moves up in the order, which may change what is held.
		}
	}
	// What starts or stops changes the shares, and with them whom room is held or cleared for.
	acted := len(p.plan.Starts)+len(p.plan.Grants)+len(p.plan.Victims) > 0
	p.plan.Again = p.plan.Again || acted && (len(p.heldBack) > 0 || p.mayPreempt)
	p.fillMachines()
	return p
}

// keptJobs lists the jobs that go first among those of their rank. Otherwise a change of
// shares could give away room that has stood idle for them, and their wait would begin again.
func (p *pass) keptJobs(subject *Job) []*Job {
	var kept []*Job
	for _, j := range p.cluster.kept {
		if subject != nil && j.Number == subject.Number {
			j = subject.variantIn(j.Demand.Queue)
		} else if subject != nil && j.Number == subject.realNumber {
			continue
		}
		if j.wants() > 0 {
			kept = append(kept, j)
		}
	}
	slices.SortStableFunc(kept, func(a, b *Job) int { return a.rank().compare(b.rank()) })
	return kept
}

func (p *pass) request(j *Job) *request {
	r := p.requests[j]
	if r == nil {
		r = p.cluster.request(j, p.now)
		p.requests[j] = r
	}
	return r
}

// serve gives a request its next slots, and returns how many.
func (p *pass) serve(r *request) int {
	if r.wants == 0 || r.done || p.cluster.queueRefuses(r.job) {
		return 0
	}
	var tasks int
	if r.job.inPool() {
		tasks = p.grant(r)
	} else {
		tasks = p.place(r)
	}
	if tasks > 0 {
		p.choose(r.job)
		r.advance(tasks)
		return tasks
	}
	r.done = true
	if p.preempt(r) {
		r.refusedAlone = true
		return 0
	}
	p.refused = append(p.refused, r)
	// Its own tasks may be what rules nodes out, by a cap on each node or by their domain.
	r.refusedAlone = r.last >= 0 && (r.onNode != nil || r.isTied())
	return 0
}

// place starts the tasks that a request must start at once on own nodes, and returns how many.
func (p *pass) place(r *request) int {
	if r.last < 0 && !p.full[r.job.shape] { // A request that has just got a node is likely to get another.
		p.full[r.job.shape] = p.room.isFullFor(r)
	}
	if p.full[r.job.shape] {
		return 0
	}
	nodes := p.room.find(r, nil)
	if nodes == nil {
		return 0
	}
	p.holdForRefused()
	if holds := p.holdsAgainst(r.job); len(holds) > 0 {
		nodes = p.room.find(r, holds)
		if nodes == nil {
			p.blame(r, func(holds []*hold) bool { return p.room.find(r, holds) == nil })
			return 0
		}
	}
	// Tasks are numbered as their nodes are listed everywhere, so the first in a list is the one that leads.
	slices.SortFunc(nodes, func(a, b int) int { return hostlist.Compare(p.room.layout.nodes[a].Name, p.room.layout.nodes[b].Name) })
	gang := p.nextOrder()
	for _, node := range nodes {
		t := p.start(r.job, p.room.layout.nodes[node], gang)
		p.room.give(t, -1)
		t.filledGap = gapOf(t, p.holdsAgainst(r.job))
		for _, h := range p.holds {
			h.take(t, p.room)
		}
		r.count(node, 1)
		r.last = node
	}
	p.cleared = nil
	return len(nodes)
}

// start adds a task to the plan. The tasks that start together are given the order of the first as their gang.
func (p *pass) start(j *Job, n *Node, gang int64) *Task {
	t := newTask(j, n, p.cluster.deadline(j, p.now))
	t.placed = p.now
	t.order = p.nextOrder()
	if j.inGangs() {
		t.gang = gang
	}
	p.plan.Starts = append(p.plan.Starts, t)
	return t
}

func (p *pass) nextOrder() int64 { return p.cluster.lastTask + int64(len(p.plan.Starts)) + 1 }

// blame finds the first hold that, together with those before it, refuses a request.
func (p *pass) blame(r *request, refuse func([]*hold) bool) {
	holds := p.holdsAgainst(r.job)
	first := sort.Search(len(holds)-1, func(i int) bool { return refuse(holds[:i+1]) })
	h := holds[first]
	h.hasBlocked = true
	p.heldBack[r.job] = h
	p.holdsAhead[r.job] = len(holds)
	if r.job.hasPreempted && !h.preempts {
		p.plan.inVain = append(p.plan.inVain, r.job)
	}
}
