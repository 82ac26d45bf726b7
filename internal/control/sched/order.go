package sched

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// turn is a place in the order of one pass: by priority, then by the share of
// queue, project and user, then by age. Accounts are its inner nodes, each a
// heap, and classes its leaves.
type turn struct {
	priority int     // of the next job under it
	share    float64 // 0 for a leaf
	job      *Job    // the next one

	parent   *turn
	children turns
	used     model.Resources
	recent   float64
	weight   float64

	class *class // nil for a job on its own
}

func compareTurns(a, b *turn) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.share, b.share), cmp.Compare(a.job.Number, b.job.Number))
}

type turns []*turn

func (t turns) Len() int           { return len(t) }
func (t turns) Less(i, j int) bool { return compareTurns(t[i], t[j]) < 0 }
func (t turns) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *turns) Push(x any)        { *t = append(*t, x.(*turn)) }
func (t *turns) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}

type order struct {
	root     turn
	accounts map[*account]*turn
	total    model.Resources
	subject  *Job
}

// newOrder lines up the waiting jobs. A subject takes the place of the job of
// its number, if there is one.
func (c *Cluster) newOrder(now time.Time, subject *Job) *order {
	o := &order{accounts: map[*account]*turn{}, total: c.layout().total, subject: subject}
	var turnOf func(*account) *turn
	turnOf = func(a *account) *turn {
		if a == nil {
			return &o.root
		}
		t := o.accounts[a]
		if t == nil {
			t = &turn{parent: turnOf(a.parent), used: a.used.Clone(), recent: a.recentAt(now, o.total), weight: c.weight(a)}
			t.measure(o.total)
			t.parent.children = append(t.parent.children, t)
			o.accounts[a] = t
		}
		return t
	}
	line := func(j *Job, cl *class) {
		parent := turnOf(j.account)
		parent.children = append(parent.children, &turn{priority: j.Demand.Priority, job: j, parent: parent, class: cl})
	}
	for _, cl := range c.classes {
		if j := o.first(cl, cl.oldest()); j != nil {
			line(j, cl)
		}
	}
	if subject != nil && subject.wants() > 0 {
		line(subject, nil)
	}
	o.root.arrange()
	return o
}

func (t *turn) measure(total model.Resources) {
	t.share = (dominant(t.used, total) + t.recent) / t.weight
}

func (t *turn) arrange() {
	if len(t.children) == 0 {
		return
	}
	for _, child := range t.children {
		child.arrange()
	}
	heap.Init(&t.children)
	t.priority, t.job = t.children[0].priority, t.children[0].job
}

// first is the oldest job of a class that is no older than a given one.
func (o *order) first(cl *class, from *Job) (found *Job) {
	cl.jobs.Ascend(from, func(j *Job) bool {
		if o.subject == nil || j.Number != o.subject.Number && j.Number != o.subject.standsFor {
			found = j
		}
		return found == nil
	})
	return found
}

// next is the leaf whose turn it is, or nil.
func (o *order) next() *turn {
	t := &o.root
	for len(t.children) > 0 {
		t = t.children[0]
	}
	if t == &o.root {
		return nil
	}
	return t
}

// served counts tasks that the next leaf's job was given against its accounts.
func (o *order) served(leaf *turn, tasks int, wantsMore bool) {
	if !leaf.job.inPool() {
		for t := leaf.parent; t != &o.root; t = t.parent {
			t.used.Add(leaf.job.Demand.PerTask, tasks)
			t.measure(o.total)
		}
	}
	switch {
	case wantsMore:
	case leaf.class == nil:
		leaf.job = nil
	default:
		leaf.job = o.first(leaf.class, &Job{Number: leaf.job.Number + 1})
	}
	o.settle(leaf)
}

// refused takes the next leaf out of the order.
func (o *order) refused(leaf *turn) {
	leaf.job = nil
	o.settle(leaf)
}

func (o *order) settle(t *turn) {
	for ; t.parent != nil; t = t.parent {
		siblings := &t.parent.children
		if t.job == nil {
			heap.Pop(siblings)
		} else {
			heap.Fix(siblings, 0)
		}
		if t.parent.job = nil; len(*siblings) > 0 {
			t.parent.priority, t.parent.job = (*siblings)[0].priority, (*siblings)[0].job
		}
	}
}
