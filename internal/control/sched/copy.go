package sched

import (
	"maps"

	"github.com/candor-batch/candor/internal/model"
)

// copyWith makes a copy of the cluster that can be changed freely. A trial's job takes the place of
// the real one. The copy has no VMs, so pools' jobs keep their grants and start no tasks.
func (c *Cluster) copyWith(subject *Job) (copied *Cluster, copies map[*Job]*Job) {
	copied = New(model.ClusterConfig{})
	copied.config = c.config
	copied.lastTask = c.lastTask
	copied.departures = c.departures
	for _, n := range c.nodes {
		node := *n
		node.used = n.used.Clone()
		copied.nodes = append(copied.nodes, &node)
	}
	shared := *c.layout()
	shared.nodes = copied.nodes
	copied.cached = &shared
	for key, a := range c.accounts {
		account := copied.account(key)
		account.used = a.used.Clone()
		account.recent = a.recent
		account.at = a.at
	}

	copies = map[*Job]*Job{subject: copied.addCopy(subject)}
	for _, j := range c.jobs {
		if j.Number != subject.Number {
			copies[j] = copied.addCopy(j)
		}
	}
	for _, j := range c.kept {
		if kept := copied.jobs[j.Number]; kept != nil {
			copied.kept = append(copied.kept, kept.variantIn(j.Demand.Queue))
		}
	}
	c.tasks.Scan(func(t *Task) bool {
		if !t.Job.inPool() {
			copied.addCopyOfTask(t)
		}
		return true
	})
	return copied, copies
}

func (c *Cluster) addCopy(original *Job) *Job {
	j := *original
	j.account = c.account(original.account.accountKey)
	j.class = nil
	j.onNode = nil
	j.gangs = maps.Clone(original.gangs)
	if !j.inPool() && j.live > 0 {
		j.onNode = map[*Node]int{}
		for n, tasks := range original.onNode {
			j.onNode[c.nodes[n.index]] = tasks
		}
	}
	j.detachStandIns()
	for _, s := range j.standIns {
		s.account = c.account(s.account.accountKey)
	}
	c.jobs[j.Number] = &j
	c.use.grant(&j, j.granted)
	c.Update(&j)
	return &j
}

// addCopyOfTask leaves alone the sums of its job, node and accounts, which were copied with them.
func (c *Cluster) addCopyOfTask(original *Task) {
	t := *original
	t.Job = c.jobs[original.Job.Number]
	t.Node = c.nodes[original.Node.index]
	c.tasks.Set(&t)
	c.charge(&t, +1)
	if t.stopping {
		c.stopping[&t] = true
	}
}
