package sched

import "slices"

// makeup is what a gang asks of its nodes together.
type makeup struct {
	choices []nodeSet // All of its nodes must be in one of these, if there are any.
	quorums []quorum
}

// quorum asks that a gang include some number of the nodes of a set.
type quorum struct {
	nodeSet
	count int
}

// isIntricate reports whether it matters which of its slots a request gets, and not only how many.
func (r *request) isIntricate() bool { return len(r.choices)+len(r.quorums) > 0 || r.chargesVary }

// keepChoicesWith ties a request to the choices that have a node. One that is in none has since lost its labels.
func (r *request) keepChoicesWith(node int) {
	kept := slices.DeleteFunc(slices.Clone(r.choices), func(set nodeSet) bool { return !set.has[node] })
	if len(kept) > 0 {
		r.choices = kept
	}
}

// within lists those of some nodes that are in each of the request's choices. Without choices, they stay as one list.
func (r *request) within(nodes []int) [][]int {
	if len(r.choices) == 0 {
		return [][]int{nodes}
	}
	var lists [][]int
	for _, set := range r.choices {
		lists = append(lists, set.filter(nodes))
	}
	return lists
}

func (s nodeSet) filter(nodes []int) []int {
	return slices.DeleteFunc(slices.Clone(nodes), func(node int) bool { return !s.has[node] })
}

// makeupTally counts what a request has of each part of its makeup, in all domains together. It
// spares a forecast the search for a gang's nodes until that may succeed.
type makeupTally struct {
	makeup
	slots []int // by choice
	nodes []int // by quorum: those with a slot
}

func newMakeupTally(m makeup) makeupTally {
	return makeupTally{m, make([]int, len(m.choices)), make([]int, len(m.quorums))}
}

func (t *makeupTally) recount(node, before, after int) {
	for i, set := range t.choices {
		if set.has[node] {
			t.slots[i] += after - before
		}
	}
	for i, q := range t.quorums {
		if q.has[node] {
			t.nodes[i] += min(after, 1) - min(before, 1)
		}
	}
}

func (t *makeupTally) mayHold(tasks int) bool {
	for i, q := range t.quorums {
		if t.nodes[i] < q.count {
			return false
		}
	}
	return len(t.slots) == 0 || slices.Max(t.slots) >= tasks
}

// composition gathers the nodes of an intricate request.
type composition struct {
	*tally
	chosen  []int
	taken   map[int]int   // tasks by node
	spent   map[int]int64 // by limit
	missing []int         // by quorum
}

// compose picks a request's nodes among some, which come in order of preference, or returns nil.
// It first takes the nodes that count for most quorums, and then fills up with any.
func (t *tally) compose(nodes []int) []int {
	c := &composition{tally: t, taken: map[int]int{}, spent: map[int]int64{}}
	quorums := t.request.quorums
	for _, q := range quorums {
		c.missing = append(c.missing, q.count)
	}
	for _, q := range quorums { // These leave no choice, and may count for other quorums too.
		if members := q.filter(nodes); len(members) == q.count {
			c.takeEach(members, 1)
		}
	}
	for gain := len(quorums); gain > 0; gain-- {
		c.takeEach(nodes, gain)
	}
	if slices.ContainsFunc(c.missing, func(nodes int) bool { return nodes > 0 }) {
		return nil
	}
	for _, node := range nodes {
		for c.canTake(node) {
			c.take(node)
		}
	}
	if len(c.chosen) < t.request.atOnce {
		return nil
	}
	return c.chosen
}

// takeEach takes the nodes that are new, and count for at least some of the quorums that are still short.
func (c *composition) takeEach(nodes []int, least int) {
	for _, node := range nodes {
		gain := 0
		for i, q := range c.request.quorums {
			if c.missing[i] > 0 && q.has[node] {
				gain++
			}
		}
		if gain >= least && c.taken[node] == 0 && c.canTake(node) {
			c.take(node)
		}
	}
}

func (c *composition) canTake(node int) bool {
	if len(c.chosen) == c.request.atOnce || c.taken[node] == c.slots[node] {
		return false
	}
	return !slices.ContainsFunc(c.room.chargesOn(c.request, node), func(ch charge) bool {
		return c.spent[ch.limit]+ch.amount > c.room.spareFor(c.request, ch, c.holds)
	})
}

func (c *composition) take(node int) {
	for i, q := range c.request.quorums {
		if c.taken[node] == 0 && q.has[node] {
			c.missing[i]--
		}
	}
	for _, ch := range c.room.chargesOn(c.request, node) {
		c.spent[ch.limit] += ch.amount
	}
	c.taken[node]++
	c.chosen = append(c.chosen, node)
}

// chargesOn lists what a request's task would be charged on a node.
func (m *room) chargesOn(r *request, node int) []charge {
	charges := slices.Clone(r.charges)
	if r.chargesVary {
		charges = m.config.chargesFor(r.job, r.job.sizeOn(m.layout.nodes[node]), nil)
	}
	if r.isReserved(node) {
		return withoutQuotas(charges)
	}
	return charges
}
