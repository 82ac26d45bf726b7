package sched_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

func TestAChangedJobIsScheduledByItsNewDemand(t *testing.T) {
	w := newWorld(t, queues(model.Queue{Name: "closed", State: model.QueueDown}), node("x", 4))
	running, waiting := job("running", 4, lasts(time.Hour)), job("waiting", 4, queue("closed"))
	w.start(running, waiting)
	w.now = w.now.Add(time.Minute)

	moved := waiting.Demand
	moved.Queue = model.DefaultQueue
	w.Change(waiting, moved, w.now)
	longer := running.Demand
	longer.MaxRunDuration = model.Duration(2 * time.Hour)
	w.Change(running, longer, w.now)

	equal(t, "the wait", outlook(w.Explain(waiting, w.now)), "INSUFFICIENT_RESOURCES cpuMilli 0/4000; in 2h0m0s")
	equal(t, "the next start", w.finish("running"), "waiting@x")
}

func TestLikeJobsShareADemandUntilOneChanges(t *testing.T) {
	w := newWorld(t, queues(), node("x", 4))
	second, third, larger := job("second", 1), job("third", 1), job("larger", 2)
	w.start(job("first", 1), second, third, larger)
	equal(t, "whether like jobs share", second.SharedDemand() == third.SharedDemand(), true)
	equal(t, "the other job's CPU", larger.SharedDemand().PerTask.CPUMilli, 2000)

	changed := second.Demand
	changed.Priority = 7
	w.Change(second, changed, w.now)
	equal(t, "the changed job's priority", second.SharedDemand().Priority, 7)
	equal(t, "the priority of the job like it", third.SharedDemand().Priority, 0)
}
