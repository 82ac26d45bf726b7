package state_test

import (
	"fmt"
	"testing"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
)

// withShare is the demand of a job whose tasks each get all of a machine with 16 CPUs and 64,000 MiB.
func withShare() model.Demand {
	return model.Demand{
		PerTask: model.Resources{CPUMilli: 16_000, MemoryMiB: 64_000}, Defaults: model.Defaults{CPU: true, Memory: true},
		Share: &model.MachineShare{MachineType: "big", CPUMilli: 16_000, MemoryMiB: 64_000}, TasksPerNode: 1,
	}
}

func (w *world) sizedNode(name string, cpus, memoryMiB int64, gpus int) *agent {
	a := newAgent(name, cpus, gpus)
	a.status.Info.MemoryMiB = memoryMiB
	return w.join(a, 0)
}

// size describes what each of a job's tasks reserves, and how many are on nodes.
func (w *world) size(job int64) string {
	j := w.job(job)
	return fmt.Sprintf("%d of %d/%d", j.Tasks.Live(), j.Demand.PerTask.CPUMilli, j.Demand.PerTask.MemoryMiB)
}

func TestAShareIsFittedToTheNodes(t *testing.T) {
	type node struct {
		cpus, memoryMiB int64
		gpus            int
	}
	small, large := node{cpus: 4, memoryMiB: 8000}, node{cpus: 8, memoryMiB: 32_000}
	for name, c := range map[string]struct {
		nodes       []node
		job         func(*model.Demand)
		before      func(*world)
		want, event string
	}{
		"a node has it":            {nodes: []node{small, {cpus: 64, memoryMiB: 500_000}}, want: "1 of 16000/64000"},
		"no node has joined":       {want: "0 of 16000/64000"},
		"all nodes are smaller":    {nodes: []node{small, large}, want: "1 of 8000/32000", event: "8 CPUs and 32000 MiB of memory, because the largest node"},
		"only memory is short":     {nodes: []node{{cpus: 32, memoryMiB: 9000}}, want: "1 of 16000/9000"},
		"none is largest in both":  {nodes: []node{{cpus: 2, memoryMiB: 99_000}, large}, want: "1 of 8000/32000"},
		"the nodes almost agree":   {nodes: []node{large, {cpus: 8, memoryMiB: 31_990}}, job: func(d *model.Demand) { d.TaskCount = 2 }, want: "2 of 8000/31990"},
		"the largest is excluded":  {nodes: []node{small, large}, job: func(d *model.Demand) { d.ExcludeNodes = []string{"n1"} }, want: "1 of 4000/8000"},
		"the largest is drained":   {nodes: []node{small, large}, before: func(w *world) { w.apply(state.Drain{Node: "n1", Reason: "fans"}) }, want: "1 of 4000/8000"},
		"the only one is drained":  {nodes: []node{large}, before: func(w *world) { w.apply(state.Drain{Node: "n0", Reason: "fans"}) }, want: "0 of 8000/32000"},
		"the largest is only busy": {nodes: []node{small, large}, before: func(w *world) { w.submit(withShare()) }, want: "0 of 8000/32000"},
		"the largest has no GPU": {
			nodes: []node{{cpus: 4, memoryMiB: 8000, gpus: 1}, large}, want: "1 of 4000/8000",
			job: func(d *model.Demand) { d.PerTask.Set(gpu, 1) },
		},
		"no node has a GPU": {nodes: []node{large}, job: func(d *model.Demand) { d.PerTask.Set(gpu, 1) }, want: "0 of 8000/32000"},
		"the job names its memory": {
			nodes: []node{{cpus: 2, memoryMiB: 99_000}, large}, want: "1 of 2000/64000", event: "reserves 2 CPUs, because",
			job: func(d *model.Demand) { d.Share.MemoryMiB = 0 },
		},
		"a gang needs both nodes": {
			nodes: []node{small, large}, want: "2 of 4000/8000", event: "for 2 tasks at once",
			job: func(d *model.Demand) { d.TaskCount, d.Gang = 2, 2 },
		},
		"a gang shares one node": {nodes: []node{large}, job: func(d *model.Demand) { d.TaskCount, d.Gang, d.TasksPerNode = 4, 4, 4 }, want: "4 of 2000/8000"},
		"the queue allows less": {
			nodes: []node{large}, want: "1 of 3000/32000", event: "the limits of queue default allow less",
			before: func(w *world) {
				w.configure(func(c *model.ClusterConfig) { c.Queues[0].Limits = map[string]float64{model.LimitCPUs: 3} })
			},
		},
		"the largest is reserved for others": {
			nodes: []node{small, large}, want: "1 of 4000/8000",
			before: func(w *world) {
				w.configure(func(c *model.ClusterConfig) {
					c.Reservations = []model.Reservation{{Name: "theirs", Project: "other", Location: "local", Nodes: "n1"}}
				})
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for i, n := range c.nodes {
				w.sizedNode(fmt.Sprint("n", i), n.cpus, n.memoryMiB, n.gpus)
			}
			if c.before != nil {
				c.before(w)
			}
			d := withShare()
			if c.job != nil {
				c.job(&d)
			}
			job := w.submit(d)
			equal(t, "the tasks", w.size(job), c.want)
			contains(t, w.events(job), c.event)
		})
	}
}

func TestAShareFollowsTheNodesWhileNoTaskRuns(t *testing.T) {
	w := newWorld(t)
	d := withShare()
	d.TaskCount = 2
	d.Parallelism = 1
	job := w.submit(d)
	w.sizedNode("small", 4, 8000, 0)
	equal(t, "once a node has joined", w.size(job), "1 of 4000/8000")
	w.sizedNode("large", 32, 99_000, 0)
	equal(t, "while a task is on it", w.size(job), "1 of 4000/8000")
	w.run(job, 0, exit(0))
	equal(t, "the next task", w.size(job), "1 of 16000/64000")
	contains(t, w.events(job), "Each task reserves its share of the machine type big (16 CPUs and 64000 MiB of memory).")

	waiting := w.submit(withShare())
	equal(t, "a job that waits for the large node", w.size(waiting), "0 of 16000/64000")
	w.apply(state.Drain{Node: "large", Reason: "fans"})
	equal(t, "once that is drained", w.size(waiting), "1 of 4000/8000")
}

func TestARestartOfTheServerChangesNoShare(t *testing.T) {
	w := newWorld(t)
	small := w.sizedNode("small", 2, 4000, 0)
	w.sizedNode("large", 8, 32_000, 0)
	w.sizedNode("drained", 32, 99_000, 0)
	w.apply(state.Drain{Node: "drained", Reason: "fans"})
	w.submit(withShare())
	waiting := w.submit(withShare())
	w.restart()
	w.connect(small)
	equal(t, "the job", w.size(waiting), "0 of 8000/32000")
}
