package slurmspec

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestAnAttemptThatNeverBeganIsNoRestart(t *testing.T) {
	script := Script{}
	for unstarted, want := range []string{"2", "1", ""} {
		got := script.Launcher().Launch(Attempt{ID: model.AttemptID{Job: 5, Number: 2}, Unstarted: unstarted, TaskCount: 1, CPUMilli: 1000, Node: "n1"})
		equal(t, "the restarts", got.Variables["SLURM_RESTART_COUNT"], want)
	}
}
