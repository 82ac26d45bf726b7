package state_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

func afterSuccess(jobs ...int64) model.Demand {
	var d model.Demand
	for _, number := range jobs {
		d.After = append(d.After, model.Dependency{Job: fmt.Sprint("job", number), Number: number, State: "SUCCEEDED"})
	}
	return d
}

func TestWaitingHelpsIsRightAtAnyDepthAndWidth(t *testing.T) {
	for name, c := range map[string]struct {
		root func(*world) int64 // The world has one node of 2 CPUs.
		fix  string             // empty if waiting helps
	}{
		"it runs": {root: func(w *world) int64 { return w.submit(model.Demand{}) }},
		"it waits for room": {root: func(w *world) int64 {
			w.submit(model.Demand{})
			return w.submit(model.Demand{PerTask: model.Resources{CPUMilli: 2000}})
		}},
		"it is held": {func(w *world) int64 { return w.submit(model.Demand{Hold: true}) }, "candor release 1"},
		"it has failed": {func(w *world) int64 {
			w.run(w.submit(model.Demand{}), 0, exit(1))
			return 1
		}, "candor retry 1"},
		"one of its tasks has failed": {func(w *world) int64 {
			w.run(w.submit(model.Demand{TaskCount: 2}), 0, exit(1))
			return 1
		}, "once it has ended, run: candor retry 1"},
		"it is too large": {
			func(w *world) int64 { return w.submit(model.Demand{PerTask: model.Resources{CPUMilli: 3000}}) },
			"submit job1 again with computeResource.cpuMilli at most 2000, and then the jobs that wait for it",
		},
		"its queue is gone": {func(w *world) int64 { return w.submit(model.Demand{Queue: "gone"}) }, "candor queue open gone"},
		"its node is drained": {func(w *world) int64 {
			w.apply(state.Drain{Node: "n1", Reason: "fans"})
			return w.submit(model.Demand{})
		}, "candor node resume n1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n1", 2)
			chain := []int64{c.root(w)}
			for i := range 20 {
				chain = append(chain, w.submit(afterSuccess(chain[i])))
			}
			fanIn := w.submit(afterSuccess(chain[1:]...))
			for _, job := range append(chain[1:], fanIn) {
				for _, b := range w.machine.Explain(w.now, job, false).Blockers {
					if b.Code == model.DependencyPending || b.Code == model.DependencyNeverSatisfied {
						equal(t, fmt.Sprint("whether waiting helps job ", job), b.WaitingHelps, c.fix == "")
						contains(t, b.Fix, c.fix)
					}
				}
			}
		})
	}
}

func TestWaitingHelpsIfAStuckJobWillFailAndThatIsEnough(t *testing.T) {
	after := func(job int64, state string, isFatal bool) model.Demand {
		return model.Demand{After: []model.Dependency{{Job: fmt.Sprint("job", job), Number: job, State: state, Fatal: isFatal}}}
	}
	for name, stuck := range map[string]func(*world) int64{
		"its queue gives up on it": func(w *world) int64 {
			w.configure(func(c *model.ClusterConfig) {
				c.Queues = append(c.Queues, model.Queue{Name: "night", Weight: 1, State: model.QueueDown, MaxQueueDuration: model.Duration(time.Hour)})
			})
			return w.submit(model.Demand{Queue: "night"})
		},
		"it fails with the job before it": func(w *world) int64 {
			w.run(w.submit(model.Demand{TaskCount: 2}), 0, exit(1))
			return w.submit(after(1, "SUCCEEDED", true))
		},
	} {
		w := newWorld(t)
		w.node("n1", 4)
		root := stuck(w)
		helps := func(d model.Demand) bool {
			return explain.WaitingHelps(w.machine.Explain(w.now, w.submit(d), false).Blockers)
		}
		equal(t, name+": after any end", helps(after(root, "FINISHED", false)), true)
		equal(t, name+": after its success", helps(after(root, "SUCCEEDED", false)), false)
		equal(t, name+": after a job that fails with it", helps(after(w.submit(after(root, "SUCCEEDED", true)), "FAILED", false)), true)
		equal(t, name+": after one that waits for ever", helps(after(w.submit(after(root, "SUCCEEDED", false)), "FINISHED", false)), false)
	}
}

func TestATaskSaysWhoCancelledIt(t *testing.T) {
	w := newWorld(t)
	job := w.submit(model.Demand{TaskCount: 5})
	w.apply(state.CancelTasks{Job: job, Tasks: []int{0, 2}, By: "ada"})
	w.apply(state.CancelTasks{Job: job, Tasks: []int{1}, By: "eve"})
	w.operate("cancel", job)
	for task, want := range []string{"ada", "eve", "ada", "bob"} {
		equal(t, fmt.Sprint("who cancelled task ", task), explain.Canceller(w.job(job).Events, task), want)
	}
}

var blamedTask = regexp.MustCompile(`(?:[Ii]n task (\d+), )?(attempt \d+ of task \d+|the task was stopped)`)

// Each failed attempt is offered to the summary as a kind of its own. The test of store.Failures covers their grouping.
func TestTheSummaryNamesAFinalFailure(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		h := newHistory(t, seed)
		for range steps {
			h.step()
		}
		for _, j := range h.db.jobs {
			if j.State == model.JobFailed && j.Tasks.Failures() > 0 && j.Cause != model.CauseDeadline {
				h.checkBlame(j)
			}
		}
	})
}

func (w *world) checkBlame(j *record.Job) {
	w.t.Helper()
	e := &model.Explanation{State: j.State}
	standing := explain.Standing{Tasks: j.Tasks, Verdict: j.Failure}
	nameOf := func(a record.Attempt) string { return fmt.Sprintf("attempt %d of task %d", a.Number, a.Task) }
	for task := range j.Demand.TaskCount {
		for _, a := range w.db.history(j.Number, task) {
			isFinal := a.State == model.TaskFailed
			switch {
			case a.Outcome.Cause != "" && isFinal:
				e.Failures = append(e.Failures, model.Failure{Task: task, Message: nameOf(a), Count: 1, Final: 1})
			case a.Outcome.Cause != "":
				e.Failures = append(e.Failures, model.Failure{Task: task, Message: nameOf(a), Count: 1})
			case isFinal && a.Outcome.Stopped != model.StopCancelled:
				standing.Stopped = &a.Attempt
			}
		}
	}
	explain.Subject{Name: j.Name, Demand: &j.Demand}.Summarize(e, standing)
	found := blamedTask.FindStringSubmatch(e.Summary)
	if found == nil {
		w.t.Fatalf("the summary blames no task: %s", e.Summary)
	}
	task, _ := strconv.Atoi(found[1]) // A job of one task names none.
	isBlamed := func(a record.Attempt) bool { return a.Task == task && (a.Outcome.Cause == "" || nameOf(a) == found[2]) }
	if !slices.ContainsFunc(w.db.latest(j.Number, model.TaskFailed), isBlamed) {
		w.t.Fatalf("the summary blames an attempt that ended nothing: %s", e.Summary)
	}
}
