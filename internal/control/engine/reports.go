package engine

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store"
)

// greet settles what an agent holds against what the engine has given it.
func (t *term) greet(s *Session, first *agentproto.FromAgent) {
	n, hello := s.node, first.Hello
	if hello.Process == n.Process {
		t.hangUp(n)
	} else {
		t.dismiss(n, "another agent has connected as node "+n.Name+" with this one's credential; each node needs a data folder of its own")
	}
	if !n.hasReported() {
		t.cluster.AddNode(&n.place)
	}
	n.session, n.heard = s, t.now
	t.orders(n).Welcome = &agentproto.Welcome{Lease: model.Duration(t.engine.Lease), Heartbeat: model.Duration(t.engine.heartbeat())}

	held := map[model.AttemptID]bool{}
	n.stale = map[model.AttemptID]bool{}
	for _, id := range hello.Attempts {
		if held[id] = true; n.attempts[id] == nil {
			n.stale[id] = true
			t.orderStop(n, id, model.StopStale)
		}
	}
	for _, a := range n.inOrder() {
		t.resettle(a, held[a.ID()], hello)
	}
	n.Process, n.BootID, n.Left = hello.Process, hello.BootID, first.Leaving && n.Job == 0
	t.takeStatus(n, &hello.Status)
	t.judge(n)
}

// resettle repeats the orders for an attempt, or ends it if its agent has lost it.
func (t *term) resettle(a *attempt, held bool, hello *agentproto.Hello) {
	n := a.node
	switch neverArrived := hello.Process == n.Process && a.State == model.TaskAssigned; {
	case held && a.Stopping != "":
		t.orderStop(n, a.ID(), a.Stopping)
	case held:
		t.sendImages(a)
		if a.Barrier != store.NoBarrier {
			a.released, a.job.barrierMoved = 0, true
			t.touchJob(a.job)
		}
	case neverArrived && a.Stopping != "":
		t.end(a, model.Outcome{Stopped: a.Stopping}, t.now)
	case neverArrived && a.job.place.Forbidden != nil:
		t.end(a, model.Outcome{Stopped: model.StopUnused}, t.now)
	case neverArrived:
		t.assign(a)
	case n.Left:
		t.giveUp(a, model.Outcome{Stopped: model.StopShutdown})
	case hello.BootID != n.BootID:
		t.giveUp(a, model.Outcome{ExitCode: model.ExitRebooted, Cause: model.CauseRebooted, Detail: "node " + n.Name + " was rebooted while the task ran"})
	case a.State == model.TaskAssigned: // An agent records a start on disk first, so this one has not begun.
		t.end(a, model.Outcome{Stopped: model.StopNodeFault, Detail: "the agent of node " + n.Name + " died before the task began"}, t.now)
	default:
		t.giveUp(a, model.Outcome{ExitCode: model.ExitNodeLost, Cause: model.CauseNodeLost, Detail: "the agent of node " + n.Name + " died while the task ran"})
	}
}

// hear applies a frame. All of it may have been heard before.
func (t *term) hear(n *node, frame *agentproto.FromAgent) {
	n.heard, t.orders(n).Ack = t.now, frame.Batch
	if frame.Leaving && !n.Left && n.Job == 0 {
		n.Left = true
		t.touchNode(n)
	}
	if frame.Status != nil {
		t.takeStatus(n, frame.Status)
	}
	for i := range frame.Reports {
		t.report(n, &frame.Reports[i])
	}
	t.judge(n)
}

func (t *term) report(n *node, r *agentproto.Report) {
	switch a := n.attempts[r.Attempt]; {
	case a == nil:
		if r.Ended != nil {
			delete(n.stale, r.Attempt)
		}
	case r.Started:
		t.started(a, r.Time)
	case r.Image != nil:
		t.pinImage(a.job, *r.Image, "node "+n.Name)
		t.sendImages(a)
	case r.Barrier != nil && *r.Barrier > a.Barrier:
		a.Barrier, a.job.barrierMoved = *r.Barrier, true
		t.touchAttempt(a)
		t.touchJob(a.job)
	// Nobody stops a VM's agent on purpose. Its next greeting, or its cloud, will
	// tell a reboot from a preemption.
	case r.Ended != nil && r.Ended.Stopped == model.StopShutdown && n.Job != 0 && a.Stopping == "":
	case r.Ended != nil:
		if isMachineLoss(*r.Ended) { // The next agent has found the attempt in its spool.
			t.tellOfLostOutput(a, *r.Ended)
		}
		t.end(a, *r.Ended, r.Time)
	}
}

func (t *term) addLog(node string, id model.AttemptID, seq int, chunk *model.LogChunk) {
	t.changes.AddLog(node, id, seq, chunk)
	if t.logged == nil {
		t.logged = map[int64]struct{}{}
	}
	t.logged[id.Job] = struct{}{}
}
