package sched

import (
	"cmp"
	"slices"
)

// unit is what is stopped together: one task, or a whole gang.
type unit struct {
	tasks []*Task
	rank  int  // among the candidates
	freed bool // it is a victim, or is being tried as one
}

func (u *unit) priority() int { return u.tasks[0].Job.Demand.Priority }

// candidates are possible victims, the most expendable first: those of the
// lowest priority, and then those that have done the least work.
type candidates struct {
	below  int // a priority
	units  []*unit
	onNode [][]*unit
}

// candidatesBelow lists the units once in a pass, whose priorities only fall.
func (p *pass) candidatesBelow(priority int) *candidates {
	if p.candidates == nil {
		p.candidates = p.cluster.candidatesBelow(priority)
	}
	c := p.candidates
	if priority < c.below {
		cut := func(units []*unit) []*unit {
			return slices.DeleteFunc(units, func(u *unit) bool { return u.priority() >= priority })
		}
		c.below, c.units = priority, cut(c.units)
		for node := range c.onNode {
			c.onNode[node] = cut(c.onNode[node])
		}
	}
	return c
}

func (c *Cluster) candidatesBelow(priority int) *candidates {
	var tasks []*Task
	c.tasks.Scan(func(t *Task) bool {
		if t.deadline != stopping && c.mayStop(t, priority) {
			tasks = append(tasks, t)
		}
		return true
	})
	slices.SortFunc(tasks, func(a, b *Task) int {
		return cmp.Or(a.Job.Demand.Priority-b.Job.Demand.Priority, cmp.Compare(b.order, a.order))
	})
	found, gangs := &candidates{below: priority, onNode: make([][]*unit, len(c.nodes))}, map[*Job]*unit{}
	for _, t := range tasks {
		u := gangs[t.Job]
		if u == nil {
			u = &unit{rank: len(found.units)}
			if found.units = append(found.units, u); t.Job.Demand.Gang > 1 {
				gangs[t.Job] = u
			}
		}
		if u.tasks = append(u.tasks, t); !slices.Contains(found.onNode[t.Node.index], u) {
			found.onNode[t.Node.index] = append(found.onNode[t.Node.index], u)
		}
	}
	return found
}
