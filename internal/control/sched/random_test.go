package sched_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// dice makes the parts of a random cluster.
type dice struct {
	*rand.Rand
	// oddness is the percentage of jobs that have any one unusual demand.
	oddness int
	extras
}

// extras are the parts that only some simulations have.
type extras struct {
	hasChoices bool // Some jobs have other queues.
	hasWindows bool // Reservations begin and end.
}

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, items ...T) T { return items[d.IntN(len(items))] }

func (d dice) node(name string) *sched.Node {
	n := node(name, pick[int64](d, 4, 8, 8, 16), npus(pick(d, 0, 0, 2, 4)), label("kind", pick(d, "x", "y")))
	if d.chance(85) {
		label("rack", pick(d, "1", "2"))(n)
	}
	if d.chance(30) {
		n.Info.MaxTasks = 1 + d.IntN(4)
	}
	if d.chance(70) {
		n.Info.Features = []model.Feature{model.FeatureContainers}
	}
	return n
}

func (d dice) config(nodes int) (c config) {
	someNodes := func() string { return fmt.Sprintf("n%d,n%d", d.IntN(nodes), d.IntN(nodes)) }
	preemption := d.chance(50)
	for _, name := range []string{model.DefaultQueue, "second", "third"} {
		q := model.Queue{Name: name, Weight: pick(d, 1.0, 1, 3), Preemption: preemption && d.chance(80), Hidden: d.chance(10)}
		if d.chance(30) {
			q.Limits = pick(d, limits{"cpus": 6}, limits{"cpus": 16}, limits{npu: 3}, limits{"cpus": 12, npu: 4})
		}
		if d.chance(25) {
			q.MaxRunDuration = model.Duration(pick(d, 20*time.Minute, time.Hour))
		}
		switch d.IntN(15) {
		case 0:
			q.State = model.QueueDown
		case 1:
			q.NodeSelector = map[string]string{"kind": "x"}
		case 2:
			q.Nodes = someNodes()
		}
		c.Queues = append(c.Queues, q)
	}
	for _, project := range []string{"p", "q"} {
		if d.chance(35) {
			c.Quotas = append(c.Quotas, model.Quota{Project: project, Location: "local", Metric: "CPUS", Limit: pick(d, 4.0, 12, 24), Hard: d.chance(50)})
		}
		if d.chance(15) {
			c.Quotas = append(c.Quotas, model.Quota{Project: project, Location: "local", Metric: npu, Limit: pick(d, 2.0, 4)})
		}
	}
	if d.chance(35) {
		c.Reservations = reservation(pick(d, "p", "q"), someNodes(), d.chance(30), pick(d, nil, []string{"p", "q"})...)
	}
	if d.hasWindows {
		return d.withWindows(c, nodes)
	}
	return c
}

func (d dice) job(id string) *sched.Job {
	count := pick(d, 1, 1, 2, 3, 6)
	j := job(id, pick[int64](d, 1, 1, 2, 4, 8), tasks(count), project(pick(d, "p", "q")), owner(pick(d, "u", "v")),
		queue(pick(d, model.DefaultQueue, model.DefaultQueue, "second", "third")), priority(pick(d, 0, 0, 0, 10, d.IntN(100))),
		lasts(pick(d, 0, 5*time.Minute, 10*time.Minute, 30*time.Minute, 2*time.Hour)))
	for _, odd := range []option{
		memory(pick[int64](d, 2, 6, 20)), devices(pick[int64](d, 1, 2, 4)), perNode(pick(d, 1, 2)), parallelism(1 + d.IntN(count)),
		topology("rack"), selects("kind", pick(d, "x", "y", "z")), excludes("n0"), containers, skipsQuota, inPool,
		reserves(pick(d, "r", model.NoReservation)), pick(d, held, beginsIn(time.Hour), after(""), after(model.JobFailed)),
		pick(d, exclusive, wholeNodes), nice(pick(d, 1, 5)),
		pick(d, onlyOn("n1", "n2"), requires("n1"), constrained(pick(d, slices.Sorted(maps.Keys(constraints))...))),
	} {
		if d.chance(d.oddness) {
			odd(j)
		}
	}
	if d.hasChoices && d.chance(50) {
		j.Demand.OtherQueues = pick(d, []string{"second"}, []string{"third", model.DefaultQueue})
	}
	if d.chance(30) {
		j.Demand.Gang = pick(d, j.Demand.Parallelism, 1+d.IntN(j.Demand.Parallelism))
		j.Demand.Barriers = j.Demand.Gang == count && d.chance(30)
	}
	if j.Demand.Pool == "" && d.chance(d.oddness) {
		size := pick(d, 1, 2, 2, 3)
		gangs(1+d.IntN(3), size)(j)
		j.Demand.Parallelism = pick(d, size, 2*size, j.Pending)
	}
	return j
}
