package state_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func inGangs(gangs, size int, d model.Demand) model.Demand {
	d.TaskCount = gangs * size
	d.GangSize = size
	d.Gang = size
	d.Barriers = true
	return d
}

// gangsWorld has three gangs of two tasks, and two nodes that hold two of them at once.
func gangsWorld(t *testing.T, d model.Demand) (w *world, job int64) {
	w = newWorld(t)
	w.node("n1", 2)
	w.node("n2", 2)
	return w, w.submit(inGangs(3, 2, d))
}

// newTerm changes the leader, and connects the agents to the new one.
func (w *world) newTerm() {
	w.t.Helper()
	w.restart()
	for _, name := range []string{"n1", "n2"} {
		if a := w.agents[name]; a != nil {
			w.connect(a)
		}
	}
}

func (w *world) obeyAllStops() {
	w.t.Helper()
	w.obeyStops(w.agents["n1"])
	w.obeyStops(w.agents["n2"])
}

// latest has a word for each of a job's tasks: the state of its latest attempt, or - if it has had none.
func (w *world) latest(job int64) string {
	var words []string
	for task := range w.job(job).Demand.TaskCount {
		word := "-"
		if history := w.db.history(job, task); len(history) > 0 {
			word = string(history[len(history)-1].State) + strings.Repeat("+", len(history)-1)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestEachGangHasItsOwnHostsAndBarriers(t *testing.T) {
	w, job := gangsWorld(t, model.Demand{})
	for task := range 4 {
		a, id := w.holder(job, task)
		p := a.held[id]
		equal(t, "the hosts", len(p.Hosts), 2)
		equal(t, "the task's own host", p.Hosts[task%2].Name, a.name)
	}
	for _, task := range []int{0, 2, 3} {
		a, id := w.holder(job, task)
		w.report(a, agentproto.Report{Attempt: id, Barrier: new(1)})
	}
	var released []int
	for _, r := range slices.Concat(w.agents["n1"].releases, w.agents["n2"].releases) {
		released = append(released, r.Attempt.Task)
	}
	slices.Sort(released)
	equal(t, "the tasks that pass the barrier", released, []int{2, 3})
}

func TestAGangEndsWithoutTheOthers(t *testing.T) {
	fails := func(w *world) { w.run(1, 1, exit(1)) }
	for name, c := range map[string]struct {
		demand model.Demand
		act    func(*world)
		want   string
	}{
		"it fails":               {act: fails, want: "FAILED FAILED ASSIGNED ASSIGNED ASSIGNED ASSIGNED"},
		"it fails, with a retry": {model.Demand{Retry: model.RetryPolicy{MaxRetries: 1}}, fails, "ASSIGNED+ ASSIGNED+ ASSIGNED ASSIGNED - -"},
		"it is requeued": {
			act: func(w *world) { w.apply(state.Requeue{Job: 1, Tasks: []int{2}}) }, want: "ASSIGNED ASSIGNED ASSIGNED+ ASSIGNED+ - -",
		},
		"a member fails once another is to run again": {
			act: func(w *world) {
				w.run(1, 0, stopped(model.StopShutdown))
				fails(w)
			},
			want: "ASSIGNED+ ASSIGNED+ ASSIGNED ASSIGNED - -",
		},
		"it is requeued after a member has succeeded": {
			act: func(w *world) {
				w.run(1, 0, exit(0))
				w.apply(state.Requeue{Job: 1, Tasks: []int{1}})
			},
			want: "ASSIGNED+ ASSIGNED+ ASSIGNED ASSIGNED - -",
		},
		"it is cancelled, and so is one that waits": {
			act: func(w *world) { w.apply(state.CancelTasks{Job: 1, Tasks: []int{1, 4}, By: "bob"}) }, want: "FAILED FAILED ASSIGNED ASSIGNED - -",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, job := gangsWorld(t, c.demand)
			c.act(w)
			w.newTerm()
			w.obeyAllStops()
			equal(t, "the tasks", w.latest(job), c.want)
		})
	}
}

func TestParallelismCountsAGangUntilItsLastTaskEnds(t *testing.T) {
	w, job := gangsWorld(t, model.Demand{Parallelism: 2})
	w.run(job, 0, exit(0))
	equal(t, "the tasks", w.latest(job), "SUCCEEDED ASSIGNED - - - -")
	equal(t, "the blocker", w.machine.Explain(w.now, job, true).Blockers[0].Code, model.ParallelismLimit)
	w.run(job, 1, exit(0))
	equal(t, "the tasks", w.latest(job), "SUCCEEDED SUCCEEDED ASSIGNED ASSIGNED - -")
}

func TestARetryRunsTheFailedGangsWhole(t *testing.T) {
	w, job := gangsWorld(t, model.Demand{})
	for task := range 6 {
		w.run(job, task, exit(map[int]int{3: 1}[task]))
	}
	equal(t, "the retry's error", w.reopen(job), nil)
	equal(t, "the tasks", w.latest(job), "SUCCEEDED SUCCEEDED ASSIGNED+ ASSIGNED+ SUCCEEDED SUCCEEDED")
}
