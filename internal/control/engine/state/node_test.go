package state_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store/record"
)

func TestWhatAnAgentHoldsIsSettledWhenItConnects(t *testing.T) {
	restartAgent := func(_ *world, a *agent) { a.forget() }
	for name, c := range map[string]struct {
		started  bool
		before   func(*world, *agent)
		attempts []string
		notice   bool // The log says that output may be missing.
	}{
		"it still runs the task": {
			started: true, before: func(*world, *agent) {}, attempts: []string{"0 RUNNING"},
		},
		"the assignment never arrived": {
			before: func(_ *world, a *agent) { clear(a.held) }, attempts: []string{"0 ASSIGNED"},
		},
		"the assignment never arrived, and the job was cancelled": {
			before: func(w *world, a *agent) {
				clear(a.held)
				w.operate(record.VerbCancel, 1)
			},
			attempts: []string{"0 FAILED CANCELLED"},
		},
		"it died before the task began": {
			before: restartAgent, attempts: []string{"0 PENDING NODE_FAULT", "0 ASSIGNED"},
		},
		"it died while the task ran": {
			started: true, before: restartAgent, attempts: []string{"0 FAILED NODE_LOST"}, notice: true,
		},
		"its node was rebooted": {
			started: true,
			before: func(_ *world, a *agent) {
				a.forget()
				a.boot++
			},
			attempts: []string{"0 FAILED VM_REBOOTED"}, notice: true,
		},
		"it had said that it was leaving": {
			started: true,
			before: func(w *world, a *agent) {
				w.send(a, agentproto.FromAgent{Leaving: true})
				a.forget()
			},
			attempts: []string{"0 PENDING NODE_SHUTDOWN", "0 ASSIGNED"}, notice: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.node("n1", 1)
			job := w.submit(model.Demand{})
			if c.started {
				w.start(job, 0)
			}
			c.before(w, a)
			w.connect(a)
			equal(t, "the attempts", w.attempts(job, 0), c.attempts)
			equal(t, "the attempts that the agent holds", len(a.held), w.job(job).Tasks.Live())
			equal(t, "whether the log has a notice", len(w.db.logs) > 0, c.notice)
		})
	}
}

func TestASilentNodeKeepsItsTasksForItsLease(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 1)
	job := w.submit(model.Demand{Retry: model.RetryPolicy{MaxRetries: 1}})
	w.start(job, 0)
	w.disconnect(a)
	w.wait(lease)
	equal(t, "the node within its lease", w.nodeState("n1"), model.NodeNotResponding)
	contains(t, w.machine.Explain(w.now, job, true).Blockers[0].Message, "n1, which holds 1 task, is not responding")

	w.wait(time.Second)
	equal(t, "the node after its lease", w.nodeState("n1"), model.NodeLost)
	equal(t, "the attempts", w.attempts(job, 0), []string{"0 PENDING NODE_LOST"})

	w.connect(a)
	equal(t, "the node, while it still runs what was given up", w.nodeState("n1"), model.NodeDraining)
	equal(t, "its orders", a.stops, map[model.AttemptID]model.StopReason{{Job: job}: model.StopStale})
	w.end(a, model.AttemptID{Job: job}, exit(0))
	equal(t, "the attempts, after a late success", w.attempts(job, 0), []string{"0 PENDING NODE_LOST", "1 ASSIGNED"})
}

func TestAnAbsenceOfTheEngineLosesNoNode(t *testing.T) {
	for name, comeBack := range map[string]func(*world){"a stall": (*world).turn, "a new term": (*world).restart} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.node("n1", 1)
			job := w.submit(model.Demand{})
			w.start(job, 0)
			w.disconnect(a)
			w.now = w.now.Add(time.Hour)
			comeBack(w)
			w.wait(lease)
			equal(t, "the attempts", w.attempts(job, 0), []string{"0 RUNNING"})
		})
	}
}

func TestAnOldSessionIsIgnored(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 1)
	job := w.submit(model.Demand{})
	old := a.session
	w.connect(a)
	ended := agentproto.Report{Attempt: model.AttemptID{Job: job}, Ended: &model.Outcome{}}
	w.apply(state.Report{Node: "n1", Session: old, Frame: &agentproto.FromAgent{Reports: []agentproto.Report{ended}}})
	w.apply(state.Disconnect{Node: "n1", Session: old})
	equal(t, "the attempts", w.attempts(job, 0), []string{"0 ASSIGNED"})
	equal(t, "the node", w.nodeState("n1"), model.NodeReady)
}

func TestANodeCannotReportOnAnothersAttempt(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	job := w.submit(model.Demand{})
	w.end(w.node("n2", 1), model.AttemptID{Job: job}, exit(0))
	equal(t, "the attempts", w.attempts(job, 0), []string{"0 ASSIGNED"})
}

func TestANameIsTakenOverOnlyWhenItIsFree(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 1)
	rival := state.Join{Name: "n1", AgentID: "rival", CredentialHash: []byte("rival")}
	refused(t, w.try(rival), model.AlreadyExists, "another agent already has the name n1")

	job := w.submit(model.Demand{})
	w.disconnect(a)
	refused(t, w.try(rival), model.AlreadyExists, "another agent")

	w.connect(a)
	w.run(job, 0, exit(0))
	w.disconnect(a)
	w.apply(rival)
	refused(t, w.try(state.Connect{Node: "n1", Session: 99, CredentialHash: []byte("n1")}), model.Unauthenticated, "no longer")
}

func TestANodeIsDrainedResumedAndRemoved(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 2)
	job := w.submit(model.Demand{})
	w.apply(state.Drain{Node: "n1", Reason: "new fan"})
	waiting := w.submit(model.Demand{})
	equal(t, "the node", w.nodeState("n1"), model.NodeDraining)
	equal(t, "a new job's attempts", w.attempts(waiting, 0), nil)
	refused(t, w.try(state.RemoveNode{Node: "n1"}), model.FailedPrecondition, "still holds tasks")

	w.apply(state.Drain{Node: "n1", Reason: "new fan", Down: true})
	w.obeyStops(a)
	equal(t, "the node", w.nodeState("n1"), model.NodeDrained)
	equal(t, "the attempts", w.attempts(job, 0), []string{"0 PENDING REQUEUED"})

	w.apply(state.Resume{Node: "n1"})
	w.run(job, 0, exit(0))
	w.run(waiting, 0, exit(0))
	w.apply(state.RemoveNode{Node: "n1"})
	contains(t, a.refusal, "an admin has removed this node")
	equal(t, "the stored nodes", len(w.db.nodes), 0)
	refused(t, w.try(state.Resume{Node: "n1"}), model.NotFound, "n1")
}

func oneGPU() model.Demand {
	return model.Demand{PerTask: model.Resources{Devices: map[string]int64{gpu: 1}}}
}

func TestAFailedDeviceEndsItsTaskAndStaysAside(t *testing.T) {
	w := newWorld(t)
	a := w.join(newAgent("n1", 4, 2), 0)
	first, second := w.submit(oneGPU()), w.submit(oneGPU())
	w.setFault(a, 0, "XID 79", false)
	w.obeyStops(a)
	equal(t, "the attempts", append(w.attempts(first, 0), w.attempts(second, 0)...), []string{"0 FAILED DEVICE_FAILED", "0 ASSIGNED"})

	clearIt := state.ClearDevice{Node: "n1", Device: "gpu0"}
	refused(t, w.try(clearIt), model.FailedPrecondition, "XID 79")
	w.setFault(a, 0, "", false)
	third := w.submit(oneGPU())
	equal(t, "the attempts while the device is aside", w.attempts(third, 0), nil)
	w.apply(clearIt)
	equal(t, "the devices", w.db.history(third, 0)[0].Devices, []string{"gpu0"})
}

func TestAPassingFaultSetsADeviceAsideTheThirdTime(t *testing.T) {
	w := newWorld(t)
	a := w.join(newAgent("n1", 1, 1), 0)
	var usable []bool
	for range 3 {
		w.setFault(a, 0, "too hot", true)
		w.setFault(a, 0, "", false)
		usable = append(usable, w.db.nodes["n1"].Devices[0].Usable())
	}
	equal(t, "whether the device is usable", usable, []bool{true, true, false})
}

func TestADeviceIsMissingOnlyOnceTheProbesHaveAnswered(t *testing.T) {
	w := newWorld(t)
	a := w.join(newAgent("n1", 1, 1), 0)
	w.send(a, agentproto.FromAgent{Status: &agentproto.Status{Info: a.status.Info}})
	equal(t, "whether it is usable", w.db.nodes["n1"].Devices[0].Usable(), true)
	w.send(a, agentproto.FromAgent{Status: &agentproto.Status{Info: a.status.Info, Probed: true}})
	equal(t, "its fault", w.db.nodes["n1"].Devices[0].Code, "MISSING")
	w.apply(state.ClearDevice{Node: "n1", Device: "gpu0"})
	equal(t, "the devices", w.db.nodes["n1"].Devices, nil)
}

// An earlier release gave out attempts without asking for this feature, and its agents would run them wrongly.
func TestAnAssignmentIsNotSentAgainToANodeThatLacksAFeature(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 1)
	job := w.submit(model.Demand{})
	w.job(job).Demand.Features = []model.Feature{model.FeatureLaunch}
	clear(a.held)
	w.restart()
	w.connect(a)
	equal(t, "the attempts", w.attempts(job, 0), []string{"0 PENDING UNUSED"})
	contains(t, w.machine.Explain(w.now, job, true).Blockers[0].Fix, "upgrade the agent of n1")
}

func TestANodeIsNotLostWhileTheServerHoldsUpItsFrames(t *testing.T) {
	w := newWorld(t)
	w.disconnect(w.node("n1", 1))
	w.wait(lease)
	w.apply(state.Excuse{Node: "n1"})
	w.wait(lease)
	equal(t, "the node", w.nodeState("n1"), model.NodeNotResponding)

	w.wait(time.Second)
	w.apply(state.Excuse{Node: "n1"})
	w.wait(time.Second)
	equal(t, "the node, when the excuse comes too late", w.nodeState("n1"), model.NodeLost)
}
