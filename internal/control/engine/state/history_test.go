package state_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store/record"
)

func TestOnlyTheTasksThatACancelStopsCountAsCancelled(t *testing.T) {
	for name, c := range map[string]struct {
		outcome model.Outcome
		want    model.TaskCounts
	}{
		"it obeys":                      {model.Outcome{Stopped: model.StopCancelled}, model.TaskCounts{Failed: 1, Cancelled: 1}},
		"its agent was shutting down":   {model.Outcome{Stopped: model.StopShutdown}, model.TaskCounts{Failed: 1, Cancelled: 1}},
		"it was being preempted":        {model.Outcome{Stopped: model.StopPreempted}, model.TaskCounts{Failed: 1, Cancelled: 1}},
		"it failed before the order":    {exit(3), model.TaskCounts{Failed: 1}},
		"it succeeded before the order": {exit(0), model.TaskCounts{Succeeded: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n1", 1)
			job := w.submit(model.Demand{})
			w.operate(record.VerbCancel, job)
			w.run(job, 0, c.outcome)
			equal(t, "the tasks", w.job(job).Tasks, c.want)
			equal(t, "who cancelled", w.job(job).CancelledBy, "bob")
		})
	}
}

func TestARetryForgetsWhoCancelledUnlessTasksStayCancelled(t *testing.T) {
	for name, c := range map[string]struct {
		tasks []int
		want  string
	}{
		"a task that ran":    {[]int{0}, ""},
		"a task that waited": {[]int{0, 1}, "eve"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.node("n1", 1)
			job := w.submit(model.Demand{TaskCount: len(c.tasks)})
			w.apply(state.CancelTasks{Job: job, Tasks: c.tasks, By: "eve"})
			w.obeyStops(a)
			equal(t, "who cancelled", w.job(job).CancelledBy, "eve")

			equal(t, "the refusal", w.reopen(job), nil)
			equal(t, "who cancelled, after the retry", w.job(job).CancelledBy, c.want)
			equal(t, "the cancelled tasks", w.job(job).Tasks.Cancelled, 0)
		})
	}
}

func TestOnlyACancelOrDeletionThatChangesSomethingIsAudited(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 1)
	job := w.submit(model.Demand{TaskCount: 2})
	entry := func(action string) record.AuditEntry {
		return record.AuditEntry{AuditEntry: model.AuditEntry{Action: action}}
	}
	operate := func(verb, action string) {
		w.apply(state.Operate{Operation: record.Operation{Verb: verb, Job: job}, Audit: entry(action)})
	}
	w.apply(state.CancelTasks{Job: job, Tasks: []int{1}, Audit: entry("a task")})
	w.apply(state.CancelTasks{Job: job, Tasks: []int{1}, Audit: entry("that task again")})
	operate(record.VerbCancel, "the job")
	operate(record.VerbCancel, "while it stops")
	w.obeyStops(a)
	operate(record.VerbCancel, "after its end")
	operate(record.VerbDelete, "its deletion")

	var audited []string
	for _, output := range w.outputs {
		for _, e := range output.Changes.Audit {
			audited = append(audited, e.Action)
		}
	}
	equal(t, "the audit log", audited, []string{"a task", "the job", "its deletion"})
}

// nodeHistory lists the states that all nodes' histories have been given.
func (w *world) nodeHistory() (states []model.NodeState) {
	for _, output := range w.outputs {
		for _, change := range output.Changes.NodeHistory {
			states = append(states, change.State)
		}
	}
	return states
}

func TestANewNodesHistoryBeginsWhenItConnects(t *testing.T) {
	w := newWorld(t)
	a := newAgent("n1", 1, 1)
	a.status.Devices[0].Healthy = false
	w.join(a, 0)
	equal(t, "the history of the node and of its faulty device", w.nodeHistory(), []model.NodeState{model.NodeReady, model.NodeReady})
}

func TestANodeThatJoinsAndNeverConnectsIsLost(t *testing.T) {
	w := newWorld(t)
	w.apply(state.Join{Name: "n1", AgentID: "n1"})
	equal(t, "the reason", w.db.nodes["n1"].Reason, "its agent has joined, and has yet to connect")
	w.wait(lease + 2*time.Second)
	equal(t, "the history", w.nodeHistory(), []model.NodeState{model.NodeLost})
}

func TestANodeThatIsAwayKeepsTheReasonOfItsDrain(t *testing.T) {
	for want, leave := range map[model.NodeState]func(*world, *agent){
		model.NodeNotResponding: (*world).disconnect,
		model.NodeStopped:       func(w *world, a *agent) { w.send(a, agentproto.FromAgent{Leaving: true}) },
		model.NodeLost: func(w *world, a *agent) {
			w.disconnect(a)
			w.wait(lease + 2*time.Second)
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			w := newWorld(t)
			a := w.node("n1", 1)
			leave(w, a)
			away := w.db.nodes["n1"]
			w.wait(time.Second)

			w.apply(state.Drain{Node: "n1", Reason: "new fans", By: "root"})
			equal(t, "the state", w.nodeState("n1"), want)
			equal(t, "the reason", w.db.nodes["n1"].Reason, away.Reason+", and it is drained: new fans")
			equal(t, "since when it is away", w.db.nodes["n1"].Since, away.Since)

			w.apply(state.Resume{Node: "n1"})
			equal(t, "the state after a resume", w.nodeState("n1"), want)
			equal(t, "the reason after a resume", w.db.nodes["n1"].Reason, away.Reason)
		})
	}
}
