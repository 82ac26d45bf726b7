package sched

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// orderNode is a node of the tree that orders the jobs of one pass: by rank, then by the
// share of queue, project and user, then by age. The inner nodes are accounts, each with a
// heap of children, and the leaves are classes.
type orderNode struct {
	rank  rank    // that of the next job below it
	share float64 // 0 for a leaf
	job   *Job    // the next job below it

	parent   *orderNode
	children orderHeap
	used     model.Resources
	recent   float64
	weight   float64

	class *class // nil for a job on its own
}

// rank is the part of a job's position that no share can outweigh.
type rank struct{ priority, nice int }

func (j *Job) rank() rank { return rank{j.Demand.Priority, j.Demand.Nice} }

// compare is negative if the rank goes before the other.
func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(other.priority, r.priority), cmp.Compare(r.nice, other.nice))
}

func compareOrder(a, b *orderNode) int {
	switch {
	case a.rank != b.rank:
		return a.rank.compare(b.rank)
	case a.share != b.share:
		return cmp.Compare(a.share, b.share)
	case a.job.Number != b.job.Number:
		return cmp.Compare(a.job.Number, b.job.Number)
	}
	return a.job.preference - b.job.preference
}

type orderHeap []*orderNode

func (t orderHeap) Len() int           { return len(t) }
func (t orderHeap) Less(i, j int) bool { return compareOrder(t[i], t[j]) < 0 }
func (t orderHeap) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *orderHeap) Push(x any)        { *t = append(*t, x.(*orderNode)) }
func (t *orderHeap) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}

type order struct {
	root     orderNode
	accounts map[*account]*orderNode
	total    model.Resources
	subject  *Job
}

// newOrder lines up the waiting jobs. The subject, if there is one, is the job that is being
// explained. It replaces the job that has its number.
func (c *Cluster) newOrder(now time.Time, subject *Job) *order {
	o := &order{accounts: map[*account]*orderNode{}, total: c.layout().total, subject: subject}
	var nodeOf func(*account) *orderNode
	nodeOf = func(a *account) *orderNode {
		if a == nil {
			return &o.root
		}
		t := o.accounts[a]
		if t == nil {
			t = &orderNode{parent: nodeOf(a.parent), used: a.used.Clone(), recent: a.recentAt(now, c.scale()), weight: c.weight(a)}
			t.measure(o.total)
			t.parent.children = append(t.parent.children, t)
			o.accounts[a] = t
		}
		return t
	}
	leaves := make([]orderNode, 0, len(c.classes)) // One allocation serves all classes.
	addLeaf := func(leaf orderNode) {
		leaves = append(leaves, leaf)
		leaf.parent.children = append(leaf.parent.children, &leaves[len(leaves)-1])
	}
	for _, cl := range c.classes {
		j := cl.oldest
		if o.replaces(j) {
			j = o.first(cl, j)
		}
		if j != nil {
			addLeaf(orderNode{rank: cl.rank, job: j, parent: nodeOf(cl.account), class: cl})
		}
	}
	if subject != nil && subject.wants() > 0 {
		for _, j := range subject.variants() {
			addLeaf(orderNode{rank: j.rank(), job: j, parent: nodeOf(j.account)})
		}
	}
	o.root.arrange()
	return o
}

func (t *orderNode) measure(total model.Resources) {
	t.share = (dominant(t.used, total) + t.recent) / t.weight
}

func (t *orderNode) arrange() {
	if len(t.children) == 0 {
		return
	}
	for _, child := range t.children {
		child.arrange()
	}
	heap.Init(&t.children)
	t.followFirstChild()
}

// followFirstChild makes an inner node stand for the next job below it.
func (t *orderNode) followFirstChild() {
	t.rank = t.children[0].rank
	t.job = t.children[0].job
}

// replaces reports whether the subject takes a job's place.
func (o *order) replaces(j *Job) bool {
	return o.subject != nil && (j.Number == o.subject.Number || j.Number == o.subject.realNumber)
}

// first is the oldest job of a class that is no older than a given one.
func (o *order) first(cl *class, from *Job) (found *Job) {
	cl.jobs.Ascend(from, func(j *Job) bool {
		if !o.replaces(j) {
			found = j
		}
		return found == nil
	})
	return found
}

// next is the leaf that is served next, or nil.
func (o *order) next() *orderNode {
	t := &o.root
	for len(t.children) > 0 {
		t = t.children[0]
	}
	if t == &o.root {
		return nil
	}
	return t
}

// served counts tasks of some size that the next leaf's job was given against its accounts.
func (o *order) served(leaf *orderNode, size *model.Resources, tasks int, wantsMore bool) {
	if !leaf.job.inPool() {
		for t := leaf.parent; t != &o.root; t = t.parent {
			t.used.Add(*size, tasks)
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
	o.restoreHeaps(leaf)
}

// refused takes the next leaf out of the order.
func (o *order) refused(leaf *orderNode) {
	leaf.job = nil
	o.restoreHeaps(leaf)
}

// restoreHeaps repairs the heaps above a leaf that has changed, and drops the nodes that have no job left.
func (o *order) restoreHeaps(t *orderNode) {
	for ; t.parent != nil; t = t.parent {
		siblings := &t.parent.children
		if t.job == nil {
			heap.Pop(siblings)
		} else {
			heap.Fix(siblings, 0)
		}
		if len(*siblings) > 0 {
			t.parent.followFirstChild()
		} else {
			t.parent.job = nil
		}
	}
}
