package sched_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

func TestWhatStarts(t *testing.T) {
	preempting := queues(model.Queue{Name: model.DefaultQueue, Preemption: true})
	for name, c := range map[string]struct {
		config config
		nodes  nodes
		jobs   jobs // submitted one by one
		want   string
	}{
		"CPU tasks spare the nodes with devices": {
			nodes: nodes{node("gpu", 8, npus(8)), node("cpu", 8)}, jobs: jobs{job("a", 4), job("b", 4), job("c", 4)}, want: "a@cpu b@cpu c@gpu",
		},
		"devices are packed": {
			nodes: nodes{node("x", 8, npus(8)), node("y", 8, npus(8))}, jobs: jobs{job("a", 1, devices(2)), job("b", 1, devices(2)), job("c", 1, devices(8))}, want: "a@x b@x c@y",
		},
		"minAvailable starts with what there is": {
			nodes: nodes{node("x", 3)}, jobs: jobs{job("a", 1, tasks(5), minAvailable(2)), job("b", 1, gang(2))}, want: "a@x a@x a@x",
		},
		"a gang keeps to one switch": {
			nodes: nodes{node("x", 1, label("tor", "1")), node("y", 1, label("tor", "2")), node("z", 1, label("tor", "2"))},
			jobs:  jobs{job("a", 1, gang(2), topology("tor"))}, want: "a@y a@z",
		},
		"selectors and exclusions": {
			nodes: nodes{node("x", 8, label("k", "v")), node("y", 8, label("k", "v")), node("z", 8)}, jobs: jobs{job("a", 1, selects("k", "v"), excludes("x"))}, want: "a@y",
		},
		"only a job that ends in time fills the gap": {
			nodes: nodes{node("x", 4)},
			jobs:  jobs{job("a", 2, lasts(time.Hour)), job("big", 4), job("long", 1, lasts(2*time.Hour)), job("open", 1), job("short", 1, lasts(time.Minute))},
			want:  "a@x short@x",
		},
		"a grace period counts towards a job's end": {
			nodes: nodes{node("x", 4)},
			jobs:  jobs{job("a", 2, lasts(time.Hour)), job("big", 4), job("slow", 1, lasts(time.Minute), grace(time.Hour)), job("quick", 1, lasts(time.Minute), grace(time.Minute))},
			want:  "a@x quick@x",
		},
		"a node takes no more than its MaxTasks": {
			nodes: nodes{node("x", 4, maxTasks(2)), node("y", 8, maxTasks(1))}, jobs: jobs{job("a", 1, tasks(9))}, want: "a@x a@x a@y",
		},
		"a victim frees one of its node's MaxTasks": {
			config: preempting, nodes: nodes{node("x", 8, maxTasks(1))}, jobs: jobs{job("low", 1), job("urgent", 1, priority(9))}, want: "low@x -low@x",
		},
		"the fewest victims": {
			config: preempting, nodes: nodes{node("x", 4), node("y", 4)}, jobs: jobs{job("many", 1, tasks(4)), job("one", 4), job("urgent", 4, priority(9))},
			want: "many@x many@x many@x many@x one@y -one@y",
		},
		"a gang is a victim as a whole": {
			config: preempting, nodes: nodes{node("x", 2)}, jobs: jobs{job("g", 1, gang(2), barriers), job("urgent", 1, priority(9))}, want: "g@x g@x -g@x -g@x",
		},
		"no victim for a job that would still not fit": {
			config: preempting, nodes: nodes{node("x", 4)}, jobs: jobs{job("low", 2), job("top", 2, priority(99)), job("urgent", 4, priority(9))}, want: "low@x top@x",
		},
		"a reservation's nodes need no quota": {
			config: config{Quotas: cpuQuota(4), Reservations: reservation("p", "x", false)}, nodes: nodes{node("x", 4), node("y", 4)},
			jobs: jobs{job("in", 4), job("out", 4), job("skips", 4, skipsQuota)}, want: "in@x skips@y",
		},
		"a pool's job is granted what its queue allows": {config: limited(limits{"cpus": 6}), jobs: jobs{job("a", 2, tasks(9), inPool)}, want: "a+3"},
	} {
		equal(t, name, newWorld(t, c.config, c.nodes...).start(c.jobs...), c.want)
	}
}

func TestWhoGoesNext(t *testing.T) {
	w := newWorld(t, config{}, node("x", 2))
	w.start(job("wide", 1, tasks(1000), owner("ada")), job("later", 1, owner("ada")), job("user", 1, owner("bob")),
		job("project", 1, project("q")), job("urgent", 1, priority(1)))
	w.now = w.now.Add(time.Hour)
	equal(t, "by priority, then share, then age", []string{w.finish("wide"), w.finish("urgent"), w.finish("project"), w.finish("user")},
		[]string{"urgent@x", "project@x", "user@x", "wide@x"})

	w = newWorld(t, queues(model.Queue{Name: "light"}, model.Queue{Name: "heavy", Weight: 3}), node("x", 8))
	light, heavy := w.submit(job("l", 1, tasks(99), queue("light"))), w.submit(job("h", 1, tasks(99), queue("heavy")))
	w.settle()
	equal(t, "tasks by weight", []int{len(w.runsOf(light)), len(w.runsOf(heavy))}, []int{2, 6})
}

func TestAVictimThatSkipsQuotasDoesNotTakeThemBack(t *testing.T) {
	w := newWorld(t, config{Queues: []model.Queue{{Name: model.DefaultQueue, Preemption: true}}, Quotas: cpuQuota(2)}, node("x", 8))
	equal(t, "victims", w.start(job("a", 1, tasks(2), skipsQuota), job("urgent", 2, priority(9))), "a@x a@x -a@x -a@x")
	equal(t, "after the first", w.finish("a"), "")
	equal(t, "after the second", w.finish("a"), "urgent@x a@x a@x")
}

func TestBlockers(t *testing.T) {
	for want, c := range map[string]struct {
		config  config
		nodes   nodes
		running jobs
		job     *sched.Job
	}{
		"GANG_UNSCHEDULABLE! npu 15/16 (DEVICE_UNHEALTHY! npu 7/8)":       {nodes: nodes{node("x", 8, npus(8)), node("y", 8, npus(8, 4))}, job: job("j", 1, gang(2), devices(8))},
		"INSUFFICIENT_RESOURCES cpuMilli 1000/2000":                       {nodes: nodes{node("x", 4), node("y", 4)}, running: jobs{job("r", 3, tasks(2))}, job: job("j", 2)},
		"NEVER_FITS! cpuMilli 4000/8000, NEVER_FITS! memoryMib 4096/9216": {nodes: nodes{node("x", 4)}, job: job("j", 8, memory(9))},
		"NEVER_FITS! container-engine 0/1":                                {nodes: nodes{node("x", 4)}, job: job("j", 1, containers)},
		"NODE_UNAVAILABLE!":                                               {nodes: nodes{node("x", 4, state(model.NodeDrained))}, job: job("j", 1)},
		"HELD!, BEGIN_TIME, DEPENDENCY_NEVER_SATISFIED!":                  {nodes: nodes{node("x", 4)}, job: job("j", 1, held, beginsIn(time.Hour), after(model.JobFailed))},
		"PARALLELISM_LIMIT tasks 1/3":                                     {nodes: nodes{node("x", 4)}, job: job("j", 1, tasks(3), parallelism(1))},
		"PARALLELISM_LIMIT tasks 1/2":                                     {nodes: nodes{node("x", 4)}, job: job("j", 1, tasks(3), perNode(1))},
		"RESERVATION_UNAVAILABLE!":                                        {config: config{Reservations: reservation("q", "x", true)}, nodes: nodes{node("x", 4)}, job: job("j", 1, reserves("r"))},
	} {
		w := newWorld(t, c.config, c.nodes...)
		w.start(append(c.running, c.job)...)
		equal(t, "blockers", outline(w.Explain(c.job, w.now).Blockers), want)
	}
}

func TestAJobThatPreemptedInVainLeavesItsVictimAlone(t *testing.T) {
	w := newWorld(t, config{Quotas: cpuQuota(4), Queues: []model.Queue{{Name: model.DefaultQueue, Preemption: true}}}, node("x", 16), node("y", 1))
	onY := excludes("x")
	w.start(job("old", 3, priority(99), lasts(time.Hour), excludes("y")), job("onY", 1, priority(99), project("q"), lasts(2*time.Hour), onY),
		job("low", 1, lasts(time.Minute)), job("firstForY", 1, priority(90), project("q"), onY), job("nextForY", 1, priority(80), onY), job("wide", 4, priority(70)))
	equal(t, "the first try", w.start(job("long", 1, priority(9))), "-low@x")
	equal(t, "once the room is held for the wide job", w.finish("low"), "low@x")
}
