package sched

import (
	"cmp"
	"slices"
)

// victimGroup is the tasks that are preempted together: one task, or a whole gang.
type victimGroup struct {
	tasks []*Task
	rank  int  // its position among the candidates
	freed bool // it is a victim, or is being tried as one
}

func (u *victimGroup) priority() int { return u.tasks[0].Job.Demand.Priority }

// candidates are possible victims, the most expendable first: those of the
// lowest priority, and then those that have done the least work.
type candidates struct {
	below  int // all of them have a lower priority than this
	groups []*victimGroup
	onNode [][]*victimGroup
}

// candidatesBelow lists the possible victims of a job. A pass meets jobs in order of falling
// priority, so it makes the list once and then only shortens it.
func (p *pass) candidatesBelow(priority int) *candidates {
	if p.candidates == nil {
		p.candidates = p.cluster.candidatesBelow(priority)
	}
	c := p.candidates
	if priority < c.below {
		cut := func(groups []*victimGroup) []*victimGroup {
			return slices.DeleteFunc(groups, func(u *victimGroup) bool { return u.priority() >= priority })
		}
		c.below = priority
		c.groups = cut(c.groups)
		for node := range c.onNode {
			c.onNode[node] = cut(c.onNode[node])
		}
	}
	return c
}

func (c *Cluster) candidatesBelow(priority int) *candidates {
	var tasks []*Task
	c.tasks.Scan(func(t *Task) bool {
		if !t.stopping && c.mayStop(t, priority) {
			tasks = append(tasks, t)
		}
		return true
	})
	slices.SortFunc(tasks, func(a, b *Task) int {
		return cmp.Or(a.Job.Demand.Priority-b.Job.Demand.Priority, cmp.Compare(b.order, a.order))
	})
	found := &candidates{below: priority, onNode: make([][]*victimGroup, len(c.nodes))}
	type gang struct {
		job    *Job
		number int64
	}
	gangs := map[gang]*victimGroup{}
	for _, t := range tasks {
		u := gangs[gang{t.Job, t.gang}]
		if u == nil {
			u = &victimGroup{rank: len(found.groups)}
			found.groups = append(found.groups, u)
			if t.Job.Demand.Gang > 1 {
				gangs[gang{t.Job, t.gang}] = u
			}
		}
		u.tasks = append(u.tasks, t)
		if !slices.Contains(found.onNode[t.Node.index], u) {
			found.onNode[t.Node.index] = append(found.onNode[t.Node.index], u)
		}
	}
	return found
}
