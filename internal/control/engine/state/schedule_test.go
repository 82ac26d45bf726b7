package state_test

import (
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

func planMaintenance(w *world, start, end time.Time) {
	w.configure(func(c *model.ClusterConfig) {
		c.Reservations = []model.Reservation{{Name: "patching", Nodes: "n1", Maintenance: true, StartTime: start, EndTime: end}}
	})
}

func TestAJobStartsAtTheEndOfAMaintenanceWindow(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	end := w.now.Add(2300 * time.Millisecond)
	planMaintenance(w, w.now.Add(time.Second), end)
	job := w.submit(model.Demand{TaskCount: 1})
	w.wait(2 * time.Second)
	equal(t, "its reason", w.job(job).Reason, string(model.Maintenance))
	equal(t, "the next wake", w.machine.NextWake().UTC(), end.UTC())
	w.wait(end.Sub(w.now))
	equal(t, "its state", w.job(job).State, model.JobScheduled)
}

func TestNoTaskIsPrefetchedThatCouldRunIntoAWindow(t *testing.T) {
	const limit = time.Minute
	for gap, want := range map[time.Duration]bool{time.Hour: true, limit + model.DefaultGracePeriod: false} {
		w := newWorld(t)
		w.node("n1", 2)
		planMaintenance(w, w.now.Add(gap), w.now.Add(2*time.Hour))
		job := w.submit(model.Demand{TaskCount: 100, MaxRunDuration: model.Duration(limit)})
		for task := range 16 {
			w.start(job, task)
			w.run(job, task, exit(0))
		}
		prefetched := slices.ContainsFunc(w.db.latest(job, model.TaskAssigned), func(a record.Attempt) bool { return a.Prefetched })
		equal(t, "whether tasks are prefetched", prefetched, want)
	}
}

func TestAnExclusiveScriptHoldsItsWholeNodeAlsoAfterARestart(t *testing.T) {
	w := newWorld(t)
	a := w.join(newAgent("n1", 8, 2), 0)
	job := w.submit(model.Demand{TaskCount: 1, Exclusive: true, JobToken: true})
	placement := a.held[model.AttemptID{Job: job}]
	equal(t, "its CPUs and devices", []int64{placement.Holds.CPUMilli, int64(len(placement.Devices))}, []int64{8000, 2})

	w.restart()
	w.connect(a)
	equal(t, "the queue's use", w.machine.Queues()[0].Used, placement.Holds)
}

func TestTheQueueThatStartsAJobIsStored(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	w.configure(func(c *model.ClusterConfig) {
		c.Queues = append(c.Queues, model.Queue{Name: "closed", State: model.QueueDown, Weight: 1})
	})
	job := w.submit(model.Demand{TaskCount: 1, Queue: "closed", OtherQueues: []string{model.DefaultQueue}})
	var stored []string
	for _, output := range w.outputs {
		for _, change := range output.Changes.Demands {
			stored = append([]string{change.Demand.Queue}, change.Demand.OtherQueues...)
		}
	}
	equal(t, "its stored queues", stored, []string{model.DefaultQueue})
	contains(t, w.events(job), "Job belongs to queue default")
}

func TestRecentUseIsStoredWithTheEndOfATask(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	job := w.submit(model.Demand{TaskCount: 1})
	w.start(job, 0)
	w.wait(10 * time.Second)
	w.outputs = nil
	w.run(job, 0, exit(0))
	var stored []sched.RecentUse
	for _, output := range w.outputs {
		stored = append(stored, output.Changes.RecentUse...)
	}
	isNow := func(u sched.RecentUse) bool { return u.Share > 0 && u.Time.Equal(w.now) }
	equal(t, "whether it is stored", slices.ContainsFunc(stored, isNow), true)
}
