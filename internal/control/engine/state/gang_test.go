package state_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// gangWorld has a gang of two tasks, each on a node of its own.
func gangWorld(t *testing.T, d model.Demand) (w *world, job int64) {
	w = newWorld(t)
	w.node("n1", 1)
	w.node("n2", 1)
	d.TaskCount = 2
	d.Gang = 2
	return w, w.submit(d)
}

func TestABarrierOpensOnceAllTasksHaveReachedIt(t *testing.T) {
	w, job := gangWorld(t, model.Demand{Barriers: true})
	first, firstID := w.holder(job, 0)
	second, secondID := w.holder(job, 1)
	equal(t, "the hosts that the first task is told", len(first.held[firstID].Hosts), 2)

	w.report(first, agentproto.Report{Attempt: firstID, Barrier: new(1)})
	equal(t, "the releases while one task waits", first.releases, nil)
	second.deaf = true
	w.report(second, agentproto.Report{Attempt: secondID, Barrier: new(1)})
	equal(t, "the first task's releases", first.releases, []agentproto.Release{{Attempt: firstID, Through: 1}})

	w.connect(second)
	equal(t, "the release that was lost", second.releases, []agentproto.Release{{Attempt: secondID, Through: 1}})
}

func TestAGangThatLosesAMemberIsStoppedWhole(t *testing.T) {
	ends := func(outcome model.Outcome) func(*world, *agent) {
		return func(w *world, _ *agent) { w.run(1, 0, outcome) }
	}
	losesItsNode := func(w *world, a *agent) {
		w.disconnect(a)
		w.wait(lease + time.Second)
		a.forget()
		w.connect(a)
	}
	isRequeued := func(w *world, a *agent) {
		w.apply(state.Requeue{Job: 1, Tasks: []int{0}})
		w.obeyStops(a)
	}
	oneRetry := model.Demand{Retry: model.RetryPolicy{MaxRetries: 1}}
	fails := []string{"0 FAILED GANG_BROKEN"}
	startsAgain := []string{"0 PENDING GANG_BROKEN", "0 ASSIGNED"}
	for name, c := range map[string]struct {
		demand        model.Demand
		end           func(*world, *agent) // This ends the first member.
		member, other []string
	}{
		"it fails":                 {end: ends(exit(1)), member: []string{"0 FAILED EXIT_CODE"}, other: fails},
		"it fails, with a retry":   {oneRetry, ends(exit(1)), []string{"0 PENDING EXIT_CODE", "1 ASSIGNED"}, startsAgain},
		"it is lost":               {end: losesItsNode, member: []string{"0 FAILED NODE_LOST"}, other: fails},
		"it is lost, with a retry": {oneRetry, losesItsNode, []string{"0 PENDING NODE_LOST", "1 ASSIGNED"}, startsAgain},
		"it is requeued":           {end: isRequeued, member: []string{"0 PENDING REQUEUED", "0 ASSIGNED"}, other: startsAgain},
		"its node shuts down":      {end: ends(stopped(model.StopShutdown)), member: []string{"0 PENDING NODE_SHUTDOWN", "0 ASSIGNED"}, other: startsAgain},
		"its node shuts down, and the job refuses a requeue": {
			noRequeue(), ends(stopped(model.StopShutdown)), []string{"0 FAILED NODE_SHUTDOWN"}, fails,
		},
		"it succeeds early": {end: ends(exit(0)), member: []string{"0 SUCCEEDED"}, other: []string{"0 RUNNING"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, hasBarriers := range []bool{false, true} {
				c.demand.Barriers = hasBarriers
				w, job := gangWorld(t, c.demand)
				w.start(job, 0)
				w.start(job, 1)
				member, _ := w.holder(job, 0)
				other, _ := w.holder(job, 1)
				c.end(w, member)

				w.restart() // The next term must know that the gang is regrouping.
				w.connect(member)
				w.connect(other)
				equal(t, "the member's attempts while the other has yet to stop", len(w.attempts(job, 0)), 1)
				w.obeyStops(other)
				equal(t, "the attempts", [][]string{w.attempts(job, 0), w.attempts(job, 1)}, [][]string{c.member, c.other})
			}
		})
	}
}

func TestAGangsTasksThatHaveYetToJoinShareItsEnd(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 2)
	job := w.submit(model.Demand{TaskCount: 5, Gang: 2})
	w.run(job, 0, exit(0))
	equal(t, "the task that joins after a success", w.attempts(job, 2), []string{"0 ASSIGNED"})
	w.run(job, 1, exit(1))
	w.obeyStops(a)
	equal(t, "the tasks", w.job(job).Tasks, model.TaskCounts{Succeeded: 1, Failed: 2, Unexecuted: 2})
	contains(t, w.job(job).Failure, "task with index 1 failed")
}
