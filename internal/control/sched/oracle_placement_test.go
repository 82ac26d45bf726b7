package sched_test

import (
	"slices"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// takes is what a task of a job holds of a node, which is nil for a pool's job.
func takes(j *sched.Job, n *sched.Node) model.Resources {
	if !takesWholeNodes(j) {
		return j.Demand.PerTask
	}
	whole := model.Resources{CPUMilli: n.Info.CPUMilli, MemoryMiB: j.Demand.PerTask.MemoryMiB}
	whole.Set(npu, size(n, npu, false))
	return whole
}

func takesWholeNodes(j *sched.Job) bool {
	return j.Demand.Exclusive && j.Demand.JobToken && j.Demand.Pool == ""
}

// isShutOut reports whether a node has a task with which one of a job may not share it.
func (b oracle) isShutOut(j *sched.Job, n *sched.Node) bool {
	return b.count(func(r *run) bool { return r.Node == n && excludeEachOther(j, r.Job) }) > 0
}

func excludeEachOther(a, b *sched.Job) bool {
	if a == b {
		return takesWholeNodes(a)
	}
	return a.Demand.Exclusive || b.Demand.Exclusive
}

// meaning says what one of the simulation's constraints asks: of each node, of all alike, and of at least one.
type meaning struct {
	each        func(*sched.Node) bool
	alike, some []string
}

var constraints = map[string]meaning{
	"x|1":       {each: func(n *sched.Node) bool { return has(n, "x") || has(n, "1") }},
	"(x|y)&2":   {each: func(n *sched.Node) bool { return (has(n, "x") || has(n, "y")) && has(n, "2") }},
	"[x|y]":     {alike: []string{"x", "y"}},
	"[1|x]":     {alike: []string{"1", "x"}},
	"[x*1&y*1]": {some: []string{"x", "y"}},
	"[x*1&2*1]": {some: []string{"x", "2"}},
}

func has(n *sched.Node, value string) bool {
	return n.Info.Labels["kind"] == value || n.Info.Labels["rack"] == value
}

// meetsRules reports whether some nodes may be a job's, or one of its gangs'. A whole gang must also include some.
func meetsRules(d *model.Demand, nodes []*sched.Node, isWhole bool) bool {
	m := constraints[d.Constraint]
	all := func(test func(*sched.Node) bool) bool {
		return !slices.ContainsFunc(nodes, func(n *sched.Node) bool { return !test(n) })
	}
	allHave := func(value string) bool { return all(func(n *sched.Node) bool { return has(n, value) }) }
	noneHas := func(value string) bool { return all(func(n *sched.Node) bool { return !has(n, value) }) }
	isLeftOut := func(name string) bool { return all(func(n *sched.Node) bool { return n.Name != name }) }
	switch {
	case len(d.Nodes) > 0 && !all(func(n *sched.Node) bool { return slices.Contains(d.Nodes, n.Name) }):
		return false
	case m.each != nil && !all(m.each), len(m.alike) > 0 && !slices.ContainsFunc(m.alike, allHave):
		return false
	}
	return !isWhole || !slices.ContainsFunc(m.some, noneHas) && !slices.ContainsFunc(d.RequiredNodes, isLeftOut)
}

// breaksRules reports whether a job's rules keep one more task off a node. What only a gang as a whole can break is left to isGang.
func (b oracle) breaksRules(j *sched.Job, n *sched.Node) bool {
	nodes := []*sched.Node{n}
	if !meetsRules(&j.Demand, nodes, j.Demand.Gang <= 1) {
		return true
	}
	for _, r := range b.tasks {
		if r.Job == j && j.Demand.GangSize == 0 {
			nodes = append(nodes, r.Node)
		}
	}
	return !meetsRules(&j.Demand, nodes, false)
}

// isGang reports whether the tasks that start together may be on some nodes.
func isGang(d *model.Demand, nodes []*sched.Node) bool {
	for i, n := range nodes {
		isElsewhere := d.Pool == "" && n.Info.Labels[d.TopologyKey] != nodes[0].Info.Labels[d.TopologyKey]
		if d.GangSize > 0 && slices.Contains(nodes[:i], n) || isElsewhere {
			return false
		}
	}
	return d.Pool != "" || meetsRules(d, nodes, len(nodes) >= d.Gang)
}

// hasChoosyGang reports whether it matters to a job which nodes its tasks get together.
func hasChoosyGang(j *sched.Job) bool {
	return j.Demand.GangSize > 0 || j.Demand.Constraint != "" || len(j.Demand.RequiredNodes) > 0 || takesWholeNodes(j)
}

// completes tries every way to add tasks on some nodes to those that are chosen.
func (b oracle) completes(j *sched.Job, chosen, nodes []*sched.Node, atOnce int) bool {
	if len(chosen) == atOnce {
		return isGang(&j.Demand, chosen)
	}
	for i, n := range nodes {
		if b.accepts(j, n) && b.with(j, n).completes(j, append(slices.Clip(chosen), n), nodes[i:], atOnce) {
			return true
		}
	}
	return false
}

// asksForAGang is asks for a job on own nodes that has several gangs.
func (b oracle) asksForAGang(j *sched.Job) int {
	live := map[*gangRun]bool{}
	for _, r := range b.tasks {
		if r.Job == j {
			live[r.gang] = true
		}
	}
	size := j.Demand.GangSize
	if j.Pending-j.Regrouping < size || (len(live)+1)*size > j.Demand.Parallelism {
		return 0
	}
	return size
}
