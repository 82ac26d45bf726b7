package slurm

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestAJobIsPendingWhileItWaitsOnANodeForASlot(t *testing.T) {
	for state, want := range map[model.JobState]string{model.JobQueued: pending, model.JobScheduled: running} {
		j := job{JobRecord: &model.JobRecord{State: state}}
		j.setState([]model.Attempt{{State: model.TaskAssigned}}, false)
		if j.state != want {
			t.Errorf("a %s job with an assigned task is %s, want %s", state, j.state, want)
		}
	}
}
