package state_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

func TestPrioritiesComeDownWithTheirCap(t *testing.T) {
	w := newWorld(t)
	setCap := func(limit int) {
		queue := model.Queue{Name: model.DefaultQueue, Default: true, State: model.QueueUp, Weight: 1, MaxPriority: &limit}
		w.apply(state.Configure{Config: model.ClusterConfig{Queues: []model.Queue{queue}}})
	}
	submit := func(priority int, confined bool) int64 {
		return w.submitAs(store.Submission{Owner: "ada", Demand: model.Demand{TaskCount: 1, Priority: priority, Confined: confined}})
	}
	setCap(50)
	atCap := submit(50, true)
	submit(5, true)
	submit(20, false)
	submit(80, true) // An admin has raised this one.
	setCap(10)

	saved := map[int64]int{}
	for _, output := range w.outputs {
		for _, change := range output.Changes.Demands {
			saved[change.Job] = change.Demand.Priority
		}
	}
	equal(t, "the new priorities", saved, map[int64]int{atCap: 10})
}
