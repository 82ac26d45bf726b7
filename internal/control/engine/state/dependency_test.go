package state_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

func afterOne(d model.Dependency) model.Demand {
	d.Job = "first"
	d.Number = 1
	return model.Demand{After: []model.Dependency{d}}
}

// reason is the message of a job's first blocker, and says if waiting will not help.
func reason(wait explain.Wait) string {
	switch {
	case len(wait.Blockers) == 0:
		return ""
	case explain.WaitingHelps(wait.Blockers):
		return wait.Blockers[0].Message
	}
	return "stuck: " + wait.Blockers[0].Message
}

func (w *world) reason(job int64) string { return reason(w.machine.Explain(w.now, job, true)) }

func (w *world) reasonOfTask(job int64, task int) string {
	return reason(w.machine.ExplainTask(w.now, job, task, true))
}

func TestADelayCountsFromTheLastStartOrFromTheCancel(t *testing.T) {
	for name, begin := range map[string]func(*world){
		"start": func(w *world) {
			w.apply(state.Hold{Job: 1})
			w.start(1, 1)
		},
		"cancel": func(w *world) { w.operate(record.VerbCancel, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.submit(model.Demand{TaskCount: 2})
			job := w.submit(afterOne(model.Dependency{State: model.AwaitStart, Delay: model.Duration(time.Minute)}))
			if name == "cancel" {
				w.apply(state.Hold{Job: 1, Held: true})
			}
			w.node("n1", 3)
			if name == "start" {
				w.start(1, 0)
			}
			w.wait(10 * time.Second)
			contains(t, w.reason(job), "job first has yet to start")

			begin(w)
			w.wait(59 * time.Second)
			w.newTerm()
			equal(t, "the reason", w.reason(job), "its delay of 1m after the start of job first lasts until 2030-01-01 00:01:10 UTC")
			w.wait(time.Second)
			equal(t, "the task", w.latest(job), "ASSIGNED")
		})
	}
}

func TestAJobWaitsForOneTaskOfAnother(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 9)
	w.submit(model.Demand{TaskCount: 3})
	ofTask := func(task int, ending string) int64 {
		return w.submit(afterOne(model.Dependency{State: ending, Part: &model.Part{Task: task, Size: 1}}))
	}
	good, bad, started := ofTask(1, "SUCCEEDED"), ofTask(0, "SUCCEEDED"), ofTask(2, model.AwaitStart)
	w.run(1, 0, exit(1))
	w.newTerm()
	equal(t, "the reason beside another task's failure", w.reason(good), "task 1 of job first has yet to succeed")
	equal(t, "the reason after the failure", w.reason(bad), "stuck: task 0 of job first was to succeed, but it failed")
	equal(t, "the fix", w.machine.Explain(w.now, bad, true).Blockers[0].Fix, "once job first has ended, run: candor retry 1")
	w.run(1, 1, exit(0))
	equal(t, "the jobs", []string{w.latest(good), w.latest(bad), w.latest(started)}, []string{"ASSIGNED", "-", "-"})
	equal(t, "a job that comes later", w.latest(ofTask(0, "FAILED")), "ASSIGNED")
	w.run(1, 2, exit(0))
	equal(t, "the job that waited for a start", w.latest(started), "ASSIGNED")

	equal(t, "the retry's error", w.reopen(1), nil)
	w.run(1, 0, exit(0))
	equal(t, "the job after a retry", w.latest(bad), "ASSIGNED")
}

func TestAnyOneOfSomeDependenciesWillDo(t *testing.T) {
	for _, succeeds := range []bool{true, false} {
		w := newWorld(t)
		w.node("n1", 9)
		w.submit(model.Demand{Hold: true})
		w.submit(model.Demand{})
		job := w.submit(model.Demand{AfterAny: true, After: []model.Dependency{
			{Job: "a", Number: 1, State: "SUCCEEDED", CancelIfNever: true}, {Job: "b", Number: 2, State: "SUCCEEDED", CancelIfNever: true},
		}})
		equal(t, "the reason", w.reason(job), "any one of 2 dependencies would do: job a has yet to succeed and job b has yet to succeed")
		if succeeds {
			w.run(2, 0, exit(0))
			equal(t, "the task", w.latest(job), "ASSIGNED")
			continue
		}
		w.run(2, 0, exit(1))
		w.newTerm()
		equal(t, "the reason once only a held job is left", w.reason(job), "stuck: job a has yet to succeed, and its other dependencies are out of reach")
		w.operate(record.VerbCancel, 1)
		equal(t, "the state", w.job(job).State, model.JobCancelled)
		contains(t, w.events(job), "Job is cancelled: job a was to succeed, but it was cancelled.")
	}
}

// pairedWorld has an array with the indexes 1, 3, 5 and 7, and one with 3 to 7 that waits for it.
func pairedWorld(t *testing.T, cancel bool) (w *world, job int64) {
	w = newWorld(t)
	w.node("n1", 20)
	w.submit(model.Demand{TaskCount: 4})
	d := afterOne(model.Dependency{State: "SUCCEEDED", OfArray: true, CancelIfNever: cancel, Pairing: &model.Pairing{Own: "3-7", Other: "1-7:2", Size: 1}})
	d.TaskCount = 5
	return w, w.submit(d)
}

func TestEachTaskWaitsForItsCounterpartOrElseForTheWholeJob(t *testing.T) {
	w, job := pairedWorld(t, false)
	w.run(1, 3, exit(0))
	equal(t, "the tasks", w.latest(job), "- - - - ASSIGNED")
	w.newTerm()
	w.run(1, 1, exit(1))
	equal(t, "the reason of the first", w.reasonOfTask(job, 0), "stuck: element 1_3 was to succeed, but it failed")
	equal(t, "the reason of the third", w.reasonOfTask(job, 2), "its counterpart, element 1_5, has yet to succeed")
	w.run(1, 2, exit(0))
	w.run(1, 0, exit(0))
	equal(t, "the tasks", w.latest(job), "- - ASSIGNED - ASSIGNED")

	equal(t, "the retry's error", w.reopen(1), nil)
	w.run(1, 1, exit(0))
	equal(t, "the tasks after a retry", w.latest(job), "ASSIGNED ASSIGNED ASSIGNED ASSIGNED ASSIGNED")
}

func TestOnlyTheTasksWhoseCounterpartsFailAreCancelled(t *testing.T) {
	w, job := pairedWorld(t, true)
	w.run(1, 2, exit(1))
	equal(t, "the cancelled tasks", w.job(job).Dropped, []int{2})
	for _, task := range []int{0, 1, 3} {
		w.run(1, task, exit(0))
	}
	equal(t, "the cancelled tasks in the end", w.job(job).Dropped, []int{1, 2, 3})
	equal(t, "the tasks", w.latest(job), "ASSIGNED - - - ASSIGNED")
}

func TestATasksEndWritesNoJobThatWaitsOn(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 4)
	w.submit(model.Demand{TaskCount: 4})
	w.submit(afterOne(model.Dependency{State: model.AwaitStart}))
	w.submit(afterOne(model.Dependency{State: "SUCCEEDED", Part: &model.Part{Task: 3, Size: 1}}))
	w.submit(afterOne(model.Dependency{State: "SUCCEEDED", Pairing: &model.Pairing{Own: "3", Other: "0-3", Size: 1}}))
	w.outputs = nil
	w.run(1, 0, exit(0))
	for _, output := range w.outputs {
		for _, change := range output.Changes.Jobs {
			equal(t, "the job that is written", change.Number, 1)
		}
	}
}
