package sched_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// lab has two nodes of kind a and two of kind b. The first of each kind is in rack 1.
func lab() nodes {
	return nodes{
		node("a1", 4, label("kind", "a"), label("rack", "1")), node("a2", 4, label("kind", "a")),
		node("b1", 4, label("kind", "b"), label("rack", "1")), node("b2", 4, label("kind", "b")),
	}
}

func TestPlacement(t *testing.T) {
	preempting := queues(model.Queue{Name: model.DefaultQueue, Preemption: true})
	pair := func() nodes { return nodes{node("x", 4), node("y", 4)} }
	for name, c := range map[string]struct {
		config config
		nodes  nodes
		jobs   jobs
		want   string
	}{
		"an exclusive job shares only with itself": {
			nodes: pair(), jobs: jobs{job("a", 1), job("e", 1, tasks(2), exclusive), job("b", 1, tasks(4))}, want: "a@x e@y e@y b@x b@x b@x",
		},
		"each task takes a whole node": {nodes: pair(), jobs: jobs{job("e", 1, tasks(3), wholeNodes), job("b", 1)}, want: "e@x e@y"},
		"a limit sees the whole node": {
			config: limited(limits{"cpus": 9}), nodes: nodes{node("x", 4), node("y", 8)}, jobs: jobs{job("e", 1, tasks(2), wholeNodes)}, want: "e@x",
		},
		"a node is held for an exclusive job": {
			nodes: nodes{node("x", 4)},
			jobs:  jobs{job("a", 1, lasts(time.Hour)), job("e", 1, exclusive), job("long", 1), job("short", 1, lasts(time.Minute))}, want: "a@x short@x",
		},
		"an exclusive job takes no node that is held": {
			nodes: pair(), jobs: jobs{job("a", 4, lasts(time.Hour)), job("g", 1, gangs(1, 2)), job("e", 1, exclusive), job("b", 1)}, want: "a@x b@y",
		},
		"an exclusive job clears its node": {
			config: preempting, nodes: nodes{node("x", 4)}, jobs: jobs{job("a", 1, tasks(2)), job("e", 1, exclusive, priority(9))}, want: "a@x a@x -a@x -a@x",
		},
		"an exclusive job can be a victim": {
			config: preempting, nodes: nodes{node("x", 4)}, jobs: jobs{job("e", 1, exclusive), job("a", 1, priority(9))}, want: "e@x -e@x",
		},
		"only these nodes":       {nodes: lab(), jobs: jobs{job("j", 4, tasks(3), onlyOn("a2", "b2"))}, want: "j@a2 j@b2"},
		"a gang includes a node": {nodes: lab(), jobs: jobs{job("j", 4, gang(2), requires("b2"))}, want: "j@a1 j@b2"},
		"or and and":             {nodes: lab(), jobs: jobs{job("j", 4, tasks(4), constrained("(a|b)&rack=1"))}, want: "j@a1 j@b1"},
		"all of one kind":        {nodes: lab(), jobs: jobs{job("r", 4), job("j", 4, gang(2), constrained("[a|b]"))}, want: "r@a1 j@b1 j@b2"},
		"some of each kind":      {nodes: lab(), jobs: jobs{job("j", 4, gang(3), constrained("[a*1&b*2]"))}, want: "j@a1 j@b1 j@b2"},
		"victims make room on the required node": {
			config: preempting, nodes: lab(), jobs: jobs{job("r", 4), job("j", 4, gang(2), requires("a1"), priority(9))}, want: "r@a1 -r@a1",
		},
		"gangs share nodes, and their tasks do not": {nodes: pair(), jobs: jobs{job("j", 2, gangs(3, 2))}, want: "j@x j@y j@x j@y"},
		"parallelism counts whole gangs":            {nodes: pair(), jobs: jobs{job("j", 1, gangs(3, 2), parallelism(3))}, want: "j@x j@y"},
		"one gang is the victim": {
			config: preempting, nodes: pair(), jobs: jobs{job("j", 2, gangs(2, 2)), job("u", 2, priority(9))}, want: "j@x j@y j@x j@y -j@y -j@x",
		},
	} {
		equal(t, name, newWorld(t, c.config, c.nodes...).start(c.jobs...), c.want)
	}
}

func TestBlockersOfPlacement(t *testing.T) {
	hour := lasts(time.Hour)
	for name, c := range map[string]struct {
		config config
		jobs   jobs // The last is explained.
		want   string
	}{
		"no idle node":         {jobs: jobs{job("r", 1, tasks(4), perNode(1), hour), job("j", 1, exclusive)}, want: "INSUFFICIENT_RESOURCES nodes 0/1; in 1h0m0s"},
		"an exclusive holder":  {jobs: jobs{job("r", 1, tasks(4), wholeNodes, hour), job("j", 1)}, want: "INSUFFICIENT_RESOURCES nodes 0/1; in 1h0m0s"},
		"a limit below a node": {config: limited(limits{"cpus": 2}), jobs: jobs{job("j", 1, wholeNodes)}, want: "QUEUE_LIMIT! cpus 2000/4000"},
		"a busy required node": {
			jobs: jobs{job("r", 4, hour), job("j", 1, gang(2), requires("a1"))}, want: "GANG_UNSCHEDULABLE (INSUFFICIENT_RESOURCES cpuMilli 0/1000); in 1h0m0s",
		},
		"an unknown required node": {jobs: jobs{job("j", 1, gang(2), requires("c1"))}, want: "GANG_UNSCHEDULABLE! (NODE_SELECTOR_MISMATCH!)"},
		"too few of any one kind":  {jobs: jobs{job("j", 4, gang(3), constrained("[a|b]"))}, want: "NODE_SELECTOR_MISMATCH!"},
		"rules that clash":         {jobs: jobs{job("j", 1, gang(2), requires("a1", "a2"), constrained("b*1"))}, want: "GANG_UNSCHEDULABLE!"},
	} {
		w := newWorld(t, c.config, lab()...)
		w.start(c.jobs...)
		equal(t, name, outlook(w.Explain(c.jobs[len(c.jobs)-1], w.now)), c.want)
	}
}

func TestANicerJobGoesLaterWithinItsPriority(t *testing.T) {
	w := newWorld(t, config{}, node("x", 1))
	w.start(job("full", 1), job("nice", 1, nice(1), owner("bob")), job("plain", 1), job("urgent", 1, priority(1), nice(9)))
	equal(t, "the order", []string{w.finish("full"), w.finish("urgent"), w.finish("plain")}, []string{"urgent@x", "plain@x", "nice@x"})
}

func TestPastUseCountsByTheHalfLife(t *testing.T) {
	const day = 24 * time.Hour
	for halfLife, want := range map[time.Duration]string{0: "bob@x", time.Minute: "ada@x"} {
		before := newWorld(t, config{FairShareHalfLife: model.Duration(halfLife)}, node("x", 1))
		before.start(job("ada", 1, owner("ada")))
		before.now = before.now.Add(day)
		before.finish("ada")
		before.now = before.now.Add(3 * day)
		before.start(job("bob", 1, owner("bob")))
		before.now = before.now.Add(time.Hour)
		before.finish("bob")

		restarted := newWorld(t, before.config, node("x", 1))
		restarted.now = before.now
		restarted.RestoreRecentUse(before.RecentUse(before.now))
		for _, j := range []*sched.Job{job("ada", 1, owner("ada")), job("bob", 1, owner("bob"))} {
			restarted.submit(j)
		}
		equal(t, "the next start", restarted.settle(), want)
	}
}
