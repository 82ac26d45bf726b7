package sched_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// outlook writes a diagnosis as "blockers; the jobs ahead; the estimate".
func outlook(d sched.Diagnosis) string {
	parts := []string{outline(d.Blockers)}
	if b := find(d.Blockers, isPriority); b != nil {
		var ahead []string
		for _, rival := range b.Detail.(sched.Behind).First {
			ahead = append(ahead, rival.Job.ID)
		}
		parts = append(parts, "after "+strings.Join(ahead, " "))
	}
	switch e := d.Estimate; {
	case !e.Start.IsZero():
		parts = append(parts, fmt.Sprint("in ", e.Start.Sub(epoch)))
	case e.Unlimited != nil:
		parts = append(parts, "depends on "+e.Unlimited.Job.ID)
	}
	return strings.Join(parts, "; ")
}

// Each case must hold both for a replay and for the projection that a large cluster gets.
func TestWhoIsAhead(t *testing.T) {
	oneCPU := limits{"cpus": 1}
	colours := queues(model.Queue{Name: "red", Limits: oneCPU}, model.Queue{Name: "blue", Limits: oneCPU})
	red, blue := queue("red"), queue("blue")
	soon, hour := lasts(6*time.Second), lasts(time.Hour)
	const cpuIn6s = "INSUFFICIENT_RESOURCES cpuMilli 0/1000; in 6s"
	for name, c := range map[string]struct {
		config config
		nodes  nodes // The default is one of 4 CPUs.
		jobs   jobs  // The last is explained.
		want   string
	}{
		"two queues at their own limits": {
			config: colours, jobs: jobs{job("red1", 1, red, soon), job("blue1", 1, blue, hour), job("blue2", 1, blue, priority(1)), job("red2", 1, red)},
			want: "QUEUE_LIMIT cpus 0/1000; in 6s",
		},
		"the other queue's task has no time limit": {
			config: colours, jobs: jobs{job("red1", 1, red, soon), job("blue1", 1, blue), job("blue2", 1, blue, priority(1)), job("red2", 1, red)},
			want: "QUEUE_LIMIT cpus 0/1000; in 6s",
		},
		"no task has a time limit": {
			config: colours, jobs: jobs{job("red1", 1, red), job("blue1", 1, blue), job("blue2", 1, blue, priority(1)), job("red2", 1, red)},
			want: "QUEUE_LIMIT cpus 0/1000; depends on red1",
		},
		"the same queue's limit": {
			config: colours, jobs: jobs{job("red1", 1, red, soon), job("red2", 1, red, hour), job("red3", 1, red)},
			want: "QUEUE_LIMIT cpus 0/1000, PRIORITY; after red2; in 1h0m6s",
		},
		"the same quota, on other nodes": {
			config: config{Quotas: cpuQuota(1)}, nodes: nodes{node("x", 4), node("y", 4)},
			jobs: jobs{job("a", 1, soon), job("b", 1, hour, excludes("x")), job("c", 1, excludes("y"))},
			want: "QUOTA_EXCEEDED CPUS 0/1000, PRIORITY; after b; in 1h0m6s",
		},
		"the other waits for its own quota": {
			config: config{Quotas: cpuQuota(1)},
			jobs:   jobs{job("a", 1, hour), job("full", 3, project("q"), soon), job("b", 1, priority(1)), job("c", 1, project("q"))}, want: cpuIn6s,
		},
		"the other's limit comes free together with the node": {
			config: colours, nodes: nodes{node("x", 1)}, jobs: jobs{job("blue1", 1, blue, soon), job("blue2", 1, blue, hour, priority(1)), job("j", 1)},
			want: "INSUFFICIENT_RESOURCES cpuMilli 0/1000, PRIORITY; after blue2; in 1h0m6s",
		},
		"the others are held, early or dependent": {
			jobs: jobs{job("full", 4, soon), job("a", 4, held), job("b", 4, beginsIn(time.Hour)), job("c", 4, after("")), job("j", 1)}, want: cpuIn6s,
		},
		"the other is at its parallelism": {
			jobs: jobs{job("array", 2, tasks(9), parallelism(1), hour), job("full", 2, soon), job("j", 1)}, want: cpuIn6s,
		},
		"the other can use only other nodes": {
			nodes: nodes{node("x", 4), node("y", 4)},
			jobs:  jobs{job("a", 4, soon), job("b", 4, hour), job("other", 4, excludes("x")), job("j", 1, excludes("y"))}, want: cpuIn6s,
		},
		"the other can use only its reservation": {
			config: config{Reservations: reservation("p", "y", true)}, nodes: nodes{node("x", 4), node("y", 4)},
			jobs: jobs{job("a", 4, soon), job("b", 4, hour, reserves("r")), job("other", 4, reserves("r")), job("j", 1)}, want: cpuIn6s,
		},
		"the other waits for a device on the same node": {
			config: colours, nodes: nodes{node("x", 8, npus(1))},
			jobs: jobs{job("red1", 1, red), job("a", 1, devices(1), hour), job("other", 1, devices(1), priority(1)), job("red2", 1, red)},
			want: "QUEUE_LIMIT cpus 0/1000; depends on red1",
		},
		"both start at once": {jobs: jobs{job("full", 4, soon), job("other", 1, hour), job("j", 1)}, want: cpuIn6s},
		"several take the room together": {
			jobs: jobs{job("full", 4, soon), job("a", 2, hour), job("b", 2, hour), job("j", 1)},
			want: "INSUFFICIENT_RESOURCES cpuMilli 0/1000, PRIORITY; after a b; in 1h0m6s",
		},
		"a line behind tasks with no time limit": {
			jobs: jobs{job("full", 4), job("a", 4), job("b", 4), job("j", 4)}, want: "INSUFFICIENT_RESOURCES cpuMilli 0/4000, PRIORITY; after a b; depends on full",
		},
		"the node is free by its beginTime": {jobs: jobs{job("full", 4, soon), job("j", 1, beginsIn(time.Hour))}, want: "BEGIN_TIME; in 1h0m0s"},
	} {
		if c.nodes == nil {
			c.nodes = nodes{node("x", 4)}
		}
		w := newWorld(t, c.config, c.nodes...)
		w.start(c.jobs...)
		j := c.jobs[len(c.jobs)-1]
		equal(t, name, outlook(w.Explain(j, w.now)), c.want)
		w.ForgoReplays()
		equal(t, name+", projected", outlook(w.Explain(j, w.now)), c.want)
	}
}

func TestTheRecordBlamesNoJobThatWaitsForItsOwnLimit(t *testing.T) {
	oneCPU := limits{"cpus": 1}
	w := newWorld(t, queues(model.Queue{Name: "red", Limits: oneCPU}, model.Queue{Name: "blue", Limits: oneCPU}), node("x", 2))
	w.start(job("red", 1, tasks(2), queue("red")), job("blue", 1, tasks(2), queue("blue")))
	reviewed := w.Review(w.now, 2)
	const want = "QUEUE_LIMIT cpus 0/1000, INSUFFICIENT_RESOURCES cpuMilli 0/1000"
	equal(t, "the record", []string{outline(reviewed[0].Blockers), outline(reviewed[1].Blockers)}, []string{want, want})
}

func TestWhatBinds(t *testing.T) {
	transient := func(n *sched.Node) { n.Devices[1].Transient = true }
	for name, c := range map[string]struct {
		config config
		nodes  nodes
		jobs   jobs // The last is explained.
		want   string
	}{
		"the shortage that ends first": {
			nodes: nodes{node("x", 4), node("y", 4)},
			jobs:  jobs{job("cpu", 4, lasts(time.Hour)), job("memory", 1, memory(4), lasts(time.Minute)), job("j", 1, memory(1))},
			want:  "INSUFFICIENT_RESOURCES memoryMib 0/1024; in 1m0s",
		},
		"not what only some nodes lack": {
			nodes: nodes{node("x", 4), node("y", 4)}, jobs: jobs{job("both", 4, memory(4)), job("cpu", 4), job("j", 1, memory(1))},
			want: "INSUFFICIENT_RESOURCES cpuMilli 0/1000; depends on both",
		},
		"its cap on each node, though another node is full": {
			nodes: nodes{node("x", 1), node("y", 4)}, jobs: jobs{job("full", 1), job("j", 1, tasks(2), perNode(1), lasts(time.Hour))},
			want: "PARALLELISM_LIMIT tasks 1/2; in 1h0m0s",
		},
		"a quota, where only a domain without reserved nodes has room": {
			config: config{Quotas: cpuQuota(8), Reservations: reservation("p", "x", false)},
			nodes:  nodes{node("x", 8, label("rack", "1")), node("y", 4, label("rack", "2"))},
			jobs:   jobs{job("full", 8, lasts(time.Hour)), job("j", 1, topology("rack"))}, want: "QUOTA_EXCEEDED CPUS 0/1000; in 1h0m0s",
		},
		"a pause passes":         {nodes: nodes{node("x", 4, pausedFor(time.Minute))}, jobs: jobs{job("j", 1)}, want: "NODE_UNAVAILABLE; in 1m0s"},
		"a lack of files passes": {nodes: nodes{node("x", 4, state(model.NodeDrained)), node("y", 4, fault(model.FaultFiles))}, jobs: jobs{job("j", 1)}, want: "NODE_UNAVAILABLE"},
		"a full disk stays":      {nodes: nodes{node("x", 4, fault(model.FaultDisk))}, jobs: jobs{job("j", 1)}, want: "NODE_UNAVAILABLE!"},
		"a transient fault passes": {
			nodes: nodes{node("x", 4, npus(2, 0, 1), transient)}, jobs: jobs{job("j", 1, devices(1))}, want: "DEVICE_UNHEALTHY npu 0/2",
		},
	} {
		w := newWorld(t, c.config, c.nodes...)
		w.start(c.jobs...)
		equal(t, name, outlook(w.Explain(c.jobs[len(c.jobs)-1], w.now)), c.want)
	}
}

func TestABeginTimeMayBeCenturiesAway(t *testing.T) {
	w := newWorld(t, config{}, node("x", 4))
	late, j := job("late", 4, beginsIn(0), priority(1)), job("j", 1)
	late.Demand.BeginTime = epoch.AddDate(900, 0, 0)
	w.start(job("full", 4, lasts(time.Hour)), late, j)
	equal(t, "its own start", w.Explain(late, w.now).Estimate.Start, late.Demand.BeginTime)
	equal(t, "another's", outlook(w.Explain(j, w.now)), "INSUFFICIENT_RESOURCES cpuMilli 0/1000; in 1h0m0s")
}

func TestAJobAtItsParallelismIsToldOfAClosedQueue(t *testing.T) {
	w := newWorld(t, config{}, node("x", 4))
	j := job("j", 1, tasks(2), parallelism(1))
	w.start(j)
	w.configure(func(c *config) { c.Queues[0].State = model.QueueDown })
	equal(t, "blockers", outline(w.Explain(j, w.now).Blockers), "PARALLELISM_LIMIT tasks 1/2, QUEUE_CLOSED!")
}

func TestADependencyIsNotBlamedTwice(t *testing.T) {
	w := newWorld(t, config{}, node("x", 4))
	first, second := job("first", 4), job("second", 4, after(""))
	w.start(first)
	second.Awaits[0].Number = first.Number
	w.start(second)
	equal(t, "blockers", outline(w.Explain(second, w.now).Blockers), "DEPENDENCY")
}

func TestRemedies(t *testing.T) {
	for name, c := range map[string]struct {
		nodes nodes
		jobs  jobs // The last is explained.
		want  [][]sched.Fix
	}{
		"a held job is only released": {
			nodes: nodes{node("x", 4)}, jobs: jobs{job("a", 2), job("j", 4, held)}, want: [][]sched.Fix{{{Kind: sched.Release}}},
		},
		"as many devices as it needs": {
			nodes: nodes{node("x", 4, npus(4, 0, 1, 2))}, jobs: jobs{job("j", 1, devices(2))},
			want: [][]sched.Fix{{{Kind: sched.ClearDevice, Name: "x", Key: "npu0"}}},
		},
		"as many nodes as it needs": {
			nodes: nodes{node("x", 1, state(model.NodeDrained)), node("y", 4, state(model.NodeDrained))}, jobs: jobs{job("j", 1, gang(3))},
			want: [][]sched.Fix{{{Kind: sched.ResumeNode, Name: "y"}}},
		},
		"resuming does not empty a disk": {
			nodes: nodes{node("x", 4, fault(model.FaultDisk))}, jobs: jobs{job("j", 1)}, want: [][]sched.Fix{{{Kind: sched.FreeDisk, Name: "x"}}},
		},
	} {
		w := newWorld(t, config{}, c.nodes...)
		w.start(c.jobs...)
		var got [][]sched.Fix
		for _, r := range w.Explain(c.jobs[len(c.jobs)-1], w.now).Remedies {
			got = append(got, r.Fixes)
		}
		equal(t, name, got, c.want)
	}
}
