package state_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

func TestWhyTellsOfATaskWithinItsGracePeriod(t *testing.T) {
	fiveMinutes := new(model.Duration(5 * time.Minute))
	cancel := func(w *world) { w.operate(record.VerbCancel, 1) }
	preempt := func(w *world) { w.submit(model.Demand{Priority: 50}) }
	for name, c := range map[string]struct {
		demand model.Demand
		stop   func(*world)
		grace  string
	}{
		"cancelled":               {stop: cancel, grace: "2s"},
		"cancelled, with its own": {model.Demand{GracePeriod: fiveMinutes}, cancel, "5m"},
		"preempted":               {stop: preempt, grace: "30s"},
		"preempted, with none":    {model.Demand{GracePeriod: new(model.Duration(0))}, preempt, "0s"},
		"preempted, with an hour": {model.Demand{GracePeriod: new(model.Duration(time.Hour))}, preempt, "5m"},
		"past its time limit":     {model.Demand{GracePeriod: fiveMinutes, MaxRunDuration: model.Duration(time.Second)}, func(w *world) { w.wait(2 * time.Second) }, "5m"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n1", 1)
			w.configure(func(c *model.ClusterConfig) { c.Queues[0].Preemption = true })
			job := w.submit(c.demand)
			w.start(job, 0)
			equal(t, "while it runs", w.machine.Explain(w.now, job, true).Stopping, "")
			c.stop(w)
			equal(t, "once it is stopped", w.machine.Explain(w.now, job, true).Stopping,
				"1 task has been told to stop, and has a grace period of "+c.grace+" from SIGTERM to SIGKILL.")
		})
	}
}

func TestAJobIsToldThatItWaitsForItsVictimsGracePeriod(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	w.configure(func(c *model.ClusterConfig) { c.Queues[0].Preemption = true })
	w.start(w.submit(model.Demand{}), 0)
	urgent := w.submit(model.Demand{Priority: 50})
	w.wait(10 * time.Second)
	wait := w.machine.Explain(w.now, urgent, true)
	contains(t, wait.Blockers[0].Message, "in use by job1 (ada, 1 CPU, within its grace period)")
	equal(t, "the estimate", wait.Estimate.StartTime, epoch.Add(model.PreemptionGracePeriod))
	contains(t, wait.Estimate.Message, "grace period")
}

func TestAnUrgentJobDoesNotWaitOutACancelledTasksLongGracePeriod(t *testing.T) {
	for grace, wantVictim := range map[time.Duration]bool{time.Minute: false, time.Hour: true} {
		w := newWorld(t)
		w.node("n1", 2)
		w.configure(func(c *model.ClusterConfig) { c.Queues[0].Preemption = true })
		cancelled := w.submit(model.Demand{GracePeriod: new(model.Duration(grace))})
		other := w.submit(model.Demand{})
		w.start(cancelled, 0)
		w.start(other, 0)
		w.operate(record.VerbCancel, cancelled)
		w.submit(model.Demand{Priority: 50})
		equal(t, "the other task is preempted beside one with "+grace.String(), w.machine.Explain(w.now, other, true).Stopping != "", wantVictim)
	}
}

func TestAJobWithItsOwnGracePeriodWaitsForAnAgentThatAppliesIt(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	job := w.submit(model.Demand{Features: []model.Feature{model.FeatureGracePeriod}})
	blocker := w.machine.Explain(w.now, job, true).Blockers[0]
	contains(t, blocker.Message, "an agent that applies its gracePeriod")
	equal(t, "the fix", blocker.Fix, "upgrade the agent of n1")
}
