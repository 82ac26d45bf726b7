package state_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

func TestTasksAreGivenUpOnceTheyCannotEndByTheDeadline(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	job := w.submit(model.Demand{TaskCount: 3, MaxRunDuration: model.Duration(time.Minute), Deadline: w.now.Add(90 * time.Second)})
	w.wait(30 * time.Second)
	w.run(job, 0, exit(0))
	equal(t, "the tasks at the last moment", w.latest(job), "SUCCEEDED ASSIGNED -")
	w.newTerm()
	w.wait(time.Second)
	equal(t, "the tasks", w.job(job).Tasks, model.TaskCounts{Succeeded: 1, Assigned: 1, Unexecuted: 1})
	w.run(job, 1, exit(0))
	equal(t, "the reason", w.job(job).Reason, "DEADLINE")
	contains(t, w.events(job), "its time limit of 1m no longer fitted before its deadline")
}

func TestAJobWithoutALimitOfItsOwnRunsUntilItsDeadline(t *testing.T) {
	w := newWorld(t)
	w.configure(func(c *model.ClusterConfig) { c.Queues[0].MaxRunDuration = model.Duration(time.Hour) })
	a := w.node("n1", 1)
	job := w.submit(model.Demand{Deadline: w.now.Add(time.Minute), Retry: model.RetryPolicy{MaxRetries: 1}})
	w.start(job, 0)
	w.wait(time.Minute)
	equal(t, "the stops", len(a.stops), 0)
	w.now = w.now.Add(time.Second)
	w.newTerm()
	w.obeyStops(a)
	equal(t, "the attempts", w.attempts(job, 0), []string{"0 FAILED DEADLINE"})
}

func TestAHeldJobMissesItsDeadline(t *testing.T) {
	w := newWorld(t)
	job := w.submit(model.Demand{Hold: true, Deadline: w.now.Add(time.Second)})
	w.wait(2 * time.Second)
	equal(t, "the state", w.job(job).State, model.JobFailed)
}
