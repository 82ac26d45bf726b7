package sched

import (
	"slices"
	"sort"

	"github.com/tidwall/btree"
)

// forecast plays the ends of tasks forward, in the order of endsBefore.
type forecast struct {
	room    *room
	empty   func() *room
	running btree.IterG[*Task]
	more    bool    // running has an item
	planned []*Task // the tasks that are not in the cluster yet, sorted by endsBefore

	at   int64 // the time that it has reached, which may be never
	last *Task // the task whose end led there; nil if a pool's job had to end
	// unlimited is the job whose task, having no time limit, took it to never.
	unlimited *Job
}

func (p *pass) forecast() *forecast {
	f := &forecast{room: p.room.clone(), empty: p.emptyRoom, running: p.cluster.tasks.Iter(), at: p.now.UnixNano(), planned: slices.Clone(p.plan.Starts)}
	f.planned = slices.DeleteFunc(f.planned, func(t *Task) bool { return t.Job.inPool() })
	f.more = f.running.First()
	sort.Slice(f.planned, func(a, b int) bool { return endsBefore(f.planned[a], f.planned[b]) })
	return f
}

func (f *forecast) nextEnd() (t *Task) {
	for f.more && f.running.Item().Job.inPool() {
		f.more = f.running.Next()
	}
	switch {
	case f.more && (len(f.planned) == 0 || endsBefore(f.running.Item(), f.planned[0])):
		t = f.running.Item()
		f.more = f.running.Next()
	case len(f.planned) > 0:
		t = f.planned[0]
		f.planned = f.planned[1:]
	}
	return t
}

// await moves on to the first time at which a request fits, and returns its nodes, or nil
// if it never fits. It changes the request.
func (f *forecast) await(r *request) []int {
	wasKnown := f.at != never
	counted := f.room.tally(r, nil)
	relevant := func(a allowance) allowance { return allowance{min(a.all, r.atOnce), min(a.outside, r.atOnce)} }
	allowed := relevant(counted.allowance())
	for fits := counted.fits(); !fits; {
		t := f.nextEnd()
		if t == nil { // All that is left is what pools' jobs were granted.
			copy(f.room.spare, f.empty().spare)
			f.at = never
			f.last = nil
			break
		}
		counted.give(t, 1)
		f.at = max(f.at, t.deadline)
		f.last = t
		if now := relevant(counted.allowance()); now != allowed {
			allowed = now
			fits = counted.fits()
		} else { // Only the domain of the task that ended can have changed.
			fits = counted.domains[r.domainOf(t.Node.index)].within(allowed) >= r.atOnce && counted.isComposable()
		}
	}
	if wasKnown && f.at == never && f.last != nil {
		f.unlimited = f.last.Job
	}
	return counted.choose()
}

// start takes room for a task, and adds its end to the forecast.
func (f *forecast) start(t *Task) {
	f.room.give(t, -1)
	at := sort.Search(len(f.planned), func(i int) bool { return endsBefore(t, f.planned[i]) })
	f.planned = slices.Insert(f.planned, at, t)
}
