package state_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestWaitingHelpsIfANodeHasOnlyPausedItself(t *testing.T) {
	for name, c := range map[string]struct {
		kind      model.FaultKind
		isDrained bool // by an admin too
		helps     bool
		fix       string
	}{
		"failed launches":       {kind: model.FaultLaunch, helps: true, fix: "candor node resume n1"},
		"no file descriptors":   {kind: model.FaultFiles, helps: true},
		"a full disk":           {kind: model.FaultDisk, fix: "make room on the full disk of n1"},
		"a pause and a drain":   {kind: model.FaultLaunch, isDrained: true, fix: "candor node resume n1"},
		"an agent does not say": {fix: "candor node resume n1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.node("n1", 2)
			a.status.Info.Fault = "trouble"
			a.status.Info.FaultKind = c.kind
			if c.kind == model.FaultLaunch {
				a.status.Info.PausedUntil = w.now.Add(time.Minute)
			}
			w.send(a, agentproto.FromAgent{Status: &a.status})
			if c.isDrained {
				w.apply(state.Drain{Node: "n1", Reason: "fans"})
			}
			wait := w.machine.Explain(w.now, w.submit(model.Demand{}), false)
			equal(t, "waiting helps", wait.Blockers[0].WaitingHelps, c.helps)
			equal(t, "the fix", wait.Blockers[0].Fix, c.fix)
			if c.helps {
				equal(t, "the start", wait.Estimate.StartTime, a.status.Info.PausedUntil)
			}
		})
	}
}
