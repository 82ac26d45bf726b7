package state_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
)

// signalledNode is a node whose agent takes signals and new limits.
func (w *world) signalledNode(name string, cpus int64) *agent {
	a := newAgent(name, cpus, 0)
	a.status.Info.Features = append(a.status.Info.Features, model.FeatureSignals)
	return w.join(a, 0)
}

// amendments describes the limits and signals that have been sent since its last call.
func (w *world) amendments() (sent []string) {
	for _, output := range w.outputs {
		for _, orders := range output.Orders {
			for _, l := range orders.Limit {
				sent = append(sent, fmt.Sprint("task ", l.Attempt.Task, " ", l.MaxRunDuration))
			}
			for _, s := range orders.Signal {
				sent = append(sent, fmt.Sprint("task ", s.Attempt.Task, " #", s.Seq, " ", s.Signal))
			}
		}
	}
	w.outputs = nil
	return sent
}

func (w *world) signal(job int64, signal model.Signal, tasks ...int) error {
	return w.try(state.Signal{Job: job, Tasks: tasks, Delivery: model.Delivery{Signal: signal}, By: "ada"})
}

func (w *world) update(job int64, change func(*state.Update)) error {
	update := state.Update{Job: job, Demand: w.job(job).Demand, What: "something", By: "ada", Results: w.db.results(job)}
	change(&update)
	return w.try(update)
}

func limitOf(limit time.Duration) func(*state.Update) {
	return func(u *state.Update) {
		u.Demand.MaxRunDuration = model.Duration(limit)
		u.SetsLimit = true
	}
}

func isRefused(t *testing.T, err error, why string) {
	t.Helper()
	if !errors.Is(err, model.FailedPrecondition) {
		t.Fatalf("got %v, want a refusal", err)
	}
	contains(t, err.Error(), why)
}

func TestASignalGoesToTheTasksThatRun(t *testing.T) {
	w := newWorld(t)
	w.signalledNode("n1", 2)
	job := w.submit(model.Demand{TaskCount: 3})
	equal(t, "all tasks", w.signal(job, "USR1"), nil)
	equal(t, "one task", w.signal(job, "HUP", 1), nil)
	isRefused(t, w.signal(job, "HUP", 2), "no such task")
	equal(t, "the orders", w.amendments(), []string{"task 0 #1 USR1", "task 1 #1 USR1", "task 1 #2 HUP"})
	contains(t, fmt.Sprint(w.job(job).Events), "Tasks 0-1 are sent SIGUSR1 by ada.")
	isRefused(t, w.signal(w.submit(model.Demand{}), "USR1"), "no running task")
}

func TestAmendmentsReachANodeThatWasAwayWhileTheServerRestarted(t *testing.T) {
	w := newWorld(t)
	a := w.signalledNode("n1", 1)
	job := w.submit(model.Demand{TaskCount: 2, MaxRunDuration: model.Duration(time.Minute)})
	w.start(job, 0)
	w.disconnect(a)
	equal(t, "the update", w.update(job, limitOf(time.Hour)), nil)
	for range 20 {
		equal(t, "the signal", w.signal(job, "USR1"), nil)
	}
	w.restart()
	w.connect(a)
	sent := w.amendments()
	equal(t, "the first and the last orders", []string{sent[0], sent[1], sent[len(sent)-1]}, []string{"task 0 3600s", "task 0 #5 USR1", "task 0 #20 USR1"})

	w.run(job, 0, exit(0))
	_, next := w.holder(job, 1)
	equal(t, "a later task's limit", a.held[next].TimeLimit, time.Hour)
	equal(t, "its revision", a.held[next].Revision, 1)
	w.connect(a)
	equal(t, "its orders", w.amendments(), nil)
}

func TestATaskOfAnEarlierReleaseIsNotAmendedInVain(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 2)
	old := w.submit(model.Demand{})
	w.start(old, 0)
	isRefused(t, w.signal(old, "USR1"), "earlier release")

	a.status.Info.Features = []model.Feature{model.FeatureSignals}
	w.connect(a)
	w.restart()
	w.connect(a)
	isRefused(t, w.signal(old, "USR1"), "earlier release")
	isRefused(t, w.update(old, limitOf(time.Hour)), "earlier release")
	equal(t, "a change that the node need not know of", w.update(old, func(u *state.Update) { u.Demand.Priority = 1 }), nil)
	equal(t, "a signal for a newer task", w.signal(w.submit(model.Demand{}), "USR1"), nil)
}

func TestAnUpdateChangesWhatStartsNext(t *testing.T) {
	for name, c := range map[string]struct {
		waiting model.Demand
		change  func(*state.Update)
	}{
		"priority":  {model.Demand{}, func(u *state.Update) { u.Demand.Priority = 9 }},
		"queue":     {model.Demand{Priority: 9, Queue: "short", MaxRunDuration: model.Duration(time.Hour)}, func(u *state.Update) { u.Demand.Queue = model.DefaultQueue }},
		"beginTime": {model.Demand{Priority: 9, BeginTime: epoch.Add(time.Hour)}, func(u *state.Update) { u.Demand.BeginTime = epoch }},
		"after": {model.Demand{Priority: 9, After: []model.Dependency{{Number: 2, State: "SUCCEEDED"}}}, func(u *state.Update) {
			u.Demand.After = []model.Dependency{{Number: 1, State: "SUCCEEDED"}}
			u.SetsAfter = true
		}},
	} {
		for _, restarts := range []bool{false, true} {
			w := newWorld(t)
			w.configure(func(c *model.ClusterConfig) {
				c.Queues = append(c.Queues, model.Queue{Name: "short", State: model.QueueUp, Weight: 1, MaxRunDuration: model.Duration(time.Minute)})
			})
			a := w.node("n1", 1)
			running := w.submit(model.Demand{})
			w.submit(model.Demand{})
			last := w.submit(c.waiting)
			equal(t, name, w.update(last, c.change), nil)
			if restarts {
				w.restart()
				w.connect(a)
			}
			w.run(running, 0, exit(0))
			equal(t, "the job with a new "+name, w.attempts(last, 0), []string{"0 ASSIGNED"})
		}
	}
}

func TestAnUpdateThatComesTooLateIsRefused(t *testing.T) {
	w := newWorld(t)
	w.signalledNode("n1", 1)
	job := w.submit(model.Demand{})
	isRefused(t, w.update(job, func(u *state.Update) { u.Demand.Queue = "other" }), "tasks on nodes")
	isRefused(t, w.update(job, func(u *state.Update) { u.SetsAfter = true }), "has started")
	if err := w.update(job, func(u *state.Update) { u.Demand.Revision-- }); !errors.Is(err, state.ErrOutdated) {
		t.Errorf("an update of an earlier revision got %v", err)
	}
	w.run(job, 0, exit(0))
	isRefused(t, w.update(job, limitOf(time.Hour)), "has ended")
}

func TestATaskThatExitsAfterAskingForARequeueRunsAgain(t *testing.T) {
	for _, code := range []int{0, 255} {
		w := newWorld(t)
		w.node("n1", 1)
		job := w.submit(model.Demand{})
		w.apply(state.Requeue{Job: job, By: "ada"})
		w.run(job, 0, exit(code))
		equal(t, "the attempts", w.attempts(job, 0), []string{"0 PENDING REQUEUED", "0 ASSIGNED"})
	}
}

func TestAJobThatMustNotBeRequeuedRunsOn(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	isRefused(t, w.try(state.Requeue{Job: w.submit(model.Demand{NoRequeue: true}), By: "ada"}), "must not be requeued")
}

func TestALongerLimitKeepsOutOfAMaintenanceWindow(t *testing.T) {
	w := newWorld(t)
	w.signalledNode("n1", 1)
	w.configure(func(c *model.ClusterConfig) {
		c.Reservations = []model.Reservation{{Name: "patching", Nodes: "n1", Maintenance: true, StartTime: epoch.Add(2 * time.Hour), EndTime: epoch.Add(3 * time.Hour)}}
	})
	job := w.submit(model.Demand{MaxRunDuration: model.Duration(time.Minute)})
	equal(t, "a limit that ends before it", w.update(job, limitOf(time.Hour)), nil)
	isRefused(t, w.update(job, limitOf(150*time.Minute)), "reservation patching")
	isRefused(t, w.update(job, limitOf(0)), "reservation patching")
}

func TestOnlyAnAdminStretchesABackfilledTaskPastItsGap(t *testing.T) {
	w := newWorld(t)
	w.signalledNode("n1", 2)
	first := w.submit(model.Demand{MaxRunDuration: model.Duration(time.Hour)})
	w.submit(model.Demand{PerTask: model.Resources{CPUMilli: 2000}})
	filler := w.submit(model.Demand{MaxRunDuration: model.Duration(time.Minute)})
	w.start(filler, 0)
	equal(t, "a limit within the gap", w.update(filler, limitOf(30*time.Minute)), nil)
	isRefused(t, w.update(filler, limitOf(48*time.Hour)), "would delay a job")
	equal(t, "the job that was there first", w.update(first, limitOf(2*time.Hour)), nil)
	asAdmin := func(u *state.Update) {
		limitOf(48 * time.Hour)(u)
		u.IsTrusted = true
	}
	equal(t, "an admin's update", w.update(filler, asAdmin), nil)
}

func TestALongerLimitDoesNotCostAJobItsDeadline(t *testing.T) {
	w := newWorld(t)
	job := w.submit(model.Demand{MaxRunDuration: model.Duration(time.Minute), Deadline: epoch.Add(time.Hour)})
	isRefused(t, w.update(job, limitOf(2*time.Hour)), "deadline")
}
