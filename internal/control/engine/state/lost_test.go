package state_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestAnAttemptKnowsHowManyBeforeItNeverBegan(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 1)
	job := w.submit(model.Demand{})
	for _, reason := range []model.StopReason{model.StopUnused, model.StopNodeFault} {
		_, id := w.holder(job, 0)
		w.end(a, id, model.Outcome{Stopped: reason})
		w.restart()
		w.connect(a)
	}
	w.run(job, 0, model.Outcome{Stopped: model.StopShutdown})
	_, id := w.holder(job, 0)
	equal(t, "its number, and the attempts that never began", []int{id.Number, a.held[id].Unstarted}, []int{3, 2})
}
