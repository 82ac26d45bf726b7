package state_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store/record"
)

func TestDeletingACancelledJobEndsTheWaitForItsOutputs(t *testing.T) {
	w := newWorld(t)
	node := newAgent("n1", 1, 0)
	node.status.Info.Features = append(node.status.Info.Features, model.FeatureTaskFiles)
	w.join(node, 0)
	job := w.submit(model.Demand{Features: []model.Feature{model.FeatureTaskFiles}})
	w.start(job, 0)
	_, attempt := w.holder(job, 0)
	want := agentproto.Stop{Attempt: attempt, Reason: model.StopCancelled}

	w.operate(record.VerbCancel, job)
	equal(t, "the order to cancel", node.lastStop, want)
	contains(t, w.machine.Explain(w.now, job, true).Stopping, "Any outputs are stored after that")

	want.DropOutputs = true
	w.operate(record.VerbDelete, job)
	equal(t, "the order to delete", node.lastStop, want)

	node.lastStop = agentproto.Stop{}
	w.disconnect(node)
	w.restart()
	w.connect(node)
	equal(t, "the order of a new leader", node.lastStop, want)
}
