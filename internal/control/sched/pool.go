package sched

import "github.com/candor-batch/candor/internal/model"

// grant allows a pool's job as many more slots as its limits have room for. The provisioner
// then gets machines for them.
func (p *pass) grant(r *request) int {
	r.deadline = never // Machines outlive their tasks.
	allowed := func(holds []*hold) int {
		a := p.room.allowance(r, holds)
		return min(a.all, a.outside, r.wants)
	}
	if allowed(nil) < r.atOnce {
		return 0
	}
	p.holdForRefused()
	slots := allowed(p.holds)
	if slots < r.atOnce {
		p.blame(r, func(holds []*hold) bool { return allowed(holds) < r.atOnce })
		return 0
	}
	p.room.charge(r.charges, slots)
	for _, h := range p.holds {
		h.charge(r.charges, slots)
	}
	if p.plan.Grants == nil {
		p.plan.Grants = map[*Job]int{}
	}
	p.plan.Grants[r.job] += slots
	p.cleared = nil
	return slots
}

// fillMachines starts the tasks of pools' jobs on the machines made for them.
func (p *pass) fillMachines() {
	for number, machines := range p.cluster.machines {
		j := p.cluster.jobs[number]
		if j == nil {
			continue
		}
		wants := min(j.startable(), j.granted+p.plan.Grants[j]-j.live)
		var chosen []*Node
		for i := 0; i < len(machines) && len(chosen) < wants; i++ {
			if m := machines[i]; m.State == model.NodeReady {
				for range min(m.Slots(&j.Demand)-j.onNode[m], wants-len(chosen)) {
					chosen = append(chosen, m)
				}
			}
		}
		if len(chosen) >= j.AtOnce() {
			for _, m := range chosen {
				p.start(j, m, p.cluster.deadline(j, p.now))
			}
		}
	}
}

// Slots is how many tasks of a demand the node holds when it is empty.
func (n *Node) Slots(d *model.Demand) int {
	slots := n.maxTasks()
	size := n.size(false)
	if d.TasksPerNode > 0 {
		slots = min(slots, int64(d.TasksPerNode))
	}
	for resource, amount := range d.PerTask.All() {
		if amount > 0 {
			slots = min(slots, size.Get(resource)/amount)
		}
	}
	return int(slots)
}
