package sched_test

import (
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

func TestNoRemedyMovesAJobToAQueueThatWouldCutItShort(t *testing.T) {
	brief := model.Queue{Name: "brief", MaxRunDuration: model.Duration(time.Minute)}
	w := newWorld(t, queues(model.Queue{Name: "night", State: model.QueueDown}, brief), node("x", 4))
	open, quick := job("open", 1, queue("night")), job("quick", 1, queue("night"), lasts(time.Second))
	w.start(open, quick)
	mayMove := func(j *sched.Job) bool {
		return slices.ContainsFunc(w.Explain(j, w.now).Remedies, func(r sched.Remedy) bool { return r.Fixes[0].Name == "brief" })
	}
	equal(t, "with no limit of its own", mayMove(open), false)
	equal(t, "with a short one", mayMove(quick), true)
}

func TestAGangThatIsTooLargeIsOfferedASizeThatFits(t *testing.T) {
	w := newWorld(t, config{}, node("x", 4), node("y", 8))
	j := job("j", 16, gang(2))
	w.start(j)
	remedies := w.Explain(j, w.now).Remedies
	equal(t, "the last remedy", remedies[len(remedies)-1], sched.Remedy{Fixes: []sched.Fix{{Kind: sched.LowerRequest, Key: model.ResourceCPU, To: 4000}}})
}

func TestAJobIsOfferedOnlyQueuesThatAllowItsPriority(t *testing.T) {
	w := newWorld(t, queues(model.Queue{Name: "night", State: model.QueueDown}, model.Queue{Name: "low", MaxPriority: new(5)}, model.Queue{Name: "any"}), node("x", 4))
	j := job("j", 1, queue("night"), priority(6))
	w.start(j)
	remedies := w.Explain(j, w.now).Remedies
	equal(t, "the last remedy", remedies[len(remedies)-1].Fixes, []sched.Fix{{Kind: sched.MoveToQueue, Name: "any"}})
}

func TestALimitNeedNotRiseIfASmallerNodeIsOnlyPaused(t *testing.T) {
	w := newWorld(t, queues(model.Queue{Name: "small", Limits: limits{"cpus": 4}}), node("x", 8), node("y", 4, pausedFor(time.Minute)))
	j := job("j", 1, queue("small"), wholeNodes)
	w.start(j)
	equal(t, "whether waiting helps", waitingHelps(w.Explain(j, w.now).Blockers), true)
}
