package slurm

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestANodeThatIsHeldForAJobIsPlanned(t *testing.T) {
	for _, c := range []struct {
		state          model.NodeState
		usedCPUs       int
		long, complete string
	}{
		{model.NodeReady, 0, "planned", "IDLE+PLANNED"},
		{model.NodeReady, 1, "mixed-", "MIXED+PLANNED"},
		{model.NodeReady, 4, "allocated", "ALLOCATED"},
		{model.NodeDrained, 0, "drained", "IDLE+DRAIN"},
		{model.NodeNotResponding, 0, "idle*", "IDLE+NOT_RESPONDING"},
	} {
		n := &node{Node: model.Node{State: c.state, Tasks: c.usedCPUs, PlannedFor: &model.PlannedJob{}}}
		n.CPUMilli = 4000
		n.Used.CPUMilli = int64(c.usedCPUs) * 1000
		if long := n.plainState() + n.mark(); long != c.long || n.completeState() != c.complete {
			t.Errorf("%+v: got %s and %s", c, long, n.completeState())
		}
	}
}
