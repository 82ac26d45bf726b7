package state_test

import (
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store/record"
)

func stopped(reason model.StopReason) model.Outcome { return model.Outcome{Stopped: reason} }

func noRequeue() model.Demand { return model.Demand{NoRequeue: true} }

func TestWhatBecomesOfATask(t *testing.T) {
	retries := func(policy model.RetryPolicy) model.Demand { return model.Demand{Retry: policy} }
	for name, c := range map[string]struct {
		demand   model.Demand
		ends     []model.Outcome
		attempts []string
		job      model.JobState
	}{
		"it succeeds": {
			ends: []model.Outcome{exit(0)}, attempts: []string{"0 SUCCEEDED"}, job: model.JobSucceeded,
		},
		"it fails without a retry": {
			ends: []model.Outcome{exit(1)}, attempts: []string{"0 FAILED EXIT_CODE"}, job: model.JobFailed,
		},
		"a retry succeeds": {
			demand: retries(model.RetryPolicy{MaxRetries: 2}), ends: []model.Outcome{exit(1), exit(0)},
			attempts: []string{"0 PENDING EXIT_CODE", "1 SUCCEEDED"}, job: model.JobSucceeded,
		},
		"its retries run out": {
			demand: retries(model.RetryPolicy{MaxRetries: 1}), ends: []model.Outcome{exit(1), exit(1)},
			attempts: []string{"0 PENDING EXIT_CODE", "1 FAILED EXIT_CODE"}, job: model.JobFailed,
		},
		"only some exit codes are retried": {
			demand: retries(model.RetryPolicy{MaxRetries: 5, Only: []int{3}}), ends: []model.Outcome{exit(3), exit(4)},
			attempts: []string{"0 PENDING EXIT_CODE", "1 FAILED EXIT_CODE"}, job: model.JobFailed,
		},
		"some exit codes are not retried": {
			demand: retries(model.RetryPolicy{MaxRetries: 5, Except: []int{3}}), ends: []model.Outcome{exit(3)},
			attempts: []string{"0 FAILED EXIT_CODE"}, job: model.JobFailed,
		},
		"a shutdown uses no retry": {
			ends:     []model.Outcome{stopped(model.StopShutdown)},
			attempts: []string{"0 PENDING NODE_SHUTDOWN", "0 ASSIGNED"}, job: model.JobRunning,
		},
		"a job that refuses a requeue fails by a shutdown": {
			demand: noRequeue(), ends: []model.Outcome{stopped(model.StopShutdown)},
			attempts: []string{"0 FAILED NODE_SHUTDOWN"}, job: model.JobFailed,
		},
		"such a job still runs if it never began": {
			demand: noRequeue(), ends: []model.Outcome{stopped(model.StopNodeFault), exit(0)},
			attempts: []string{"0 PENDING NODE_FAULT", "0 SUCCEEDED"}, job: model.JobSucceeded,
		},
		"nodes may fail to start it only so often": {
			ends:     slices.Repeat([]model.Outcome{stopped(model.StopNodeFault)}, 11),
			attempts: append(slices.Repeat([]string{"0 PENDING NODE_FAULT"}, 10), "0 FAILED LAUNCH_FAILED"), job: model.JobFailed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.node("n1", 1)
			job := w.submit(c.demand)
			for _, outcome := range c.ends {
				w.run(job, 0, outcome)
				w.restart() // No count may be in memory alone.
				w.connect(a)
			}
			equal(t, "the attempts", w.attempts(job, 0), c.attempts)
			equal(t, "the job", w.job(job).State, c.job)
		})
	}
}

func TestAFailedTaskLetsTheOthersRunAndIsBlamed(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	job := w.submit(model.Demand{TaskCount: 3})
	for task, code := range []int{0, 7, 8} {
		w.run(job, task, exit(code))
	}
	equal(t, "the tasks", w.job(job).Tasks, model.TaskCounts{Succeeded: 1, Failed: 2})
	contains(t, w.job(job).Failure, "exit code 7")
}

func TestANodesClockCannotMoveAnAttemptOutOfItsTime(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 1)
	id := model.AttemptID{Job: w.submit(model.Demand{})}
	w.wait(time.Second)
	w.send(a, agentproto.FromAgent{Reports: []agentproto.Report{
		{Attempt: id, Started: true, Time: epoch.Add(-time.Hour)},
		{Attempt: id, Ended: &model.Outcome{}, Time: epoch.Add(time.Hour)},
	}})
	ended := w.db.history(id.Job, 0)[0]
	equal(t, "the start and the end", []time.Time{ended.StartTime, ended.EndTime}, []time.Time{epoch, w.now})
}

func TestAVictimIsRequeuedAndToldForWhom(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 1)
	w.configure(func(c *model.ClusterConfig) { c.Queues[0].Preemption = true })
	low := w.submit(model.Demand{})
	w.start(low, 0)
	urgent := w.submit(model.Demand{Priority: 50})
	equal(t, "the urgent job, while the victim stops", w.attempts(urgent, 0), nil)

	w.obeyStops(a)
	w.run(urgent, 0, exit(0))
	equal(t, "the victim", w.attempts(low, 0), []string{"0 PENDING PREEMPTED", "0 ASSIGNED"})
	contains(t, w.db.history(low, 0)[0].Outcome.Detail, w.job(urgent).Name.ID)
}

func TestTheFirstProposalPinsAnImage(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 2)
	job := w.submit(model.Demand{TaskCount: 3})
	for task, digest := range []string{"sha256:first", "sha256:second"} {
		_, id := w.holder(job, task)
		w.report(a, agentproto.Report{Attempt: id, Image: &model.ResolvedImage{Name: "app", Digest: digest}})
	}
	pinned := model.Images{"app": "sha256:first"}
	equal(t, "the answer to the second proposal", a.pins[1].Images, pinned)

	w.restart()
	w.connect(a)
	w.run(job, 0, exit(0))
	_, last := w.holder(job, 2)
	equal(t, "a later task's images", a.held[last].Images, pinned)
}

func TestShortTasksArePrefetchedOnlyWhileNothingIsAgainstIt(t *testing.T) {
	for name, c := range map[string]struct {
		demand     model.Demand
		taskTime   time.Duration
		meanwhile  func(*world)
		prefetches bool
	}{
		"short tasks":          {prefetches: true},
		"long tasks":           {taskTime: time.Second},
		"tasks in order":       {demand: model.Demand{Parallelism: 1}},
		"another job waits":    {meanwhile: func(w *world) { w.submit(model.Demand{TaskCount: 100}) }},
		"the job is held":      {meanwhile: func(w *world) { w.apply(state.Hold{Job: 1, Held: true}) }},
		"the node is draining": {meanwhile: func(w *world) { w.apply(state.Drain{Node: "n1", Reason: "repairs"}) }},
		"the node has lost a feature": {
			demand: model.Demand{Features: []model.Feature{model.FeatureMounts}},
			meanwhile: func(w *world) {
				a := w.agents["n1"]
				a.status.Info.Features = nil
				w.send(a, agentproto.FromAgent{Status: &a.status})
			},
		},
		"the job is cancelled": {meanwhile: func(w *world) { w.operate(record.VerbCancel, 1) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n1", 2)
			c.demand.TaskCount = 100
			job := w.submit(c.demand)
			const timed = 8
			for task := range timed {
				if task == timed-1 && c.meanwhile != nil {
					c.meanwhile(w)
				}
				w.start(job, task)
				w.wait(c.taskTime)
				w.run(job, task, exit(0))
			}
			prefetched := slices.ContainsFunc(w.db.latest(job, model.TaskAssigned), func(a record.Attempt) bool { return a.Prefetched })
			equal(t, "whether tasks are prefetched", prefetched, c.prefetches)
		})
	}
}
