package engine

import (
	"context"
	"time"

	"github.com/candor-batch/candor/store"
)

// turn is what has changed since the last commit, and who is to hear of it.
type turn struct {
	changes      store.Changes
	jobsChanged  []*job
	attemptsMade []*attempt // new or changed
	nodesChanged []*node
	logged       map[int64]struct{} // the jobs whose logs grew
	poolsMoved   bool

	addressed []*Session // those with orders to send
	waiting   []request
}

func (t *term) touchJob(j *job) {
	if !j.changed {
		j.changed, t.jobsChanged = true, append(t.jobsChanged, j)
	}
}

func (t *term) touchAttempt(a *attempt) {
	if !a.changed {
		a.changed, t.attemptsMade = true, append(t.attemptsMade, a)
	}
}

func (t *term) touchNode(n *node) {
	if !n.changed {
		n.changed, t.nodesChanged = true, append(t.nodesChanged, n)
	}
}

// commitPatience ends a term whose database has stopped answering.
const commitPatience = time.Minute

// commit writes the turn, and then lets its consequences out.
func (t *term) commit() {
	for _, a := range t.attemptsMade {
		a.changed = false
		t.changes.SaveAttempt(&a.Attempt)
	}
	for _, j := range t.jobsChanged {
		t.openBarriers(j)
		j.changed, j.UpdateTime = false, t.now
		j.Version++
		t.changes.SaveJob(&j.Progress)
		if j.dropsMoved {
			t.changes.DropTasks(j.Number, j.Dropped)
			j.dropsMoved = false
		}
		t.poolsMoved = t.poolsMoved || j.inPool()
	}
	for _, n := range t.nodesChanged {
		if n.changed = false; t.nodes[n.Name] == n {
			t.changes.SaveNode(&n.Node)
		}
		t.poolsMoved = t.poolsMoved || n.Job != 0
	}
	if t.broken == nil && !t.changes.Empty() {
		ctx, cancel := context.WithTimeout(t.ctx, commitPatience)
		began := time.Now()
		t.check(t.leader.Commit(ctx, &t.changes))
		t.engine.Timings.Commit(time.Since(began).Seconds())
		cancel()
	}
	if t.broken == nil {
		t.engine.fault.Store(nil)
		t.publish()
	}
	t.turn = turn{}
}

func (t *term) publish() {
	for _, s := range t.addressed {
		s.send()
	}
	t.engine.config.Store(t.config)
	for _, j := range t.jobsChanged {
		news := Changed
		if j.State.Finished() {
			news |= Finished
			delete(t.jobs, j.Number)
			delete(t.ofPools, j.Number)
		}
		t.engine.Notify(j.Number, news)
	}
	for number := range t.logged {
		t.engine.Notify(number, Logged)
	}
	if t.poolsMoved {
		signal(t.poolsChanged)
	}
	for _, r := range t.waiting {
		if r.answer != nil {
			r.answer(t)
		}
		r.done <- nil
	}
}
