package sched_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
)

func TestPlannedNamesTheNodesWhoseFreeRoomIsHeld(t *testing.T) {
	w := newWorld(t, config{}, node("part", 4), node("full", 4), node("idle", 4), node("small", 1))
	big := job("big", 4, gang(3))
	w.start(job("a", 4, lasts(time.Hour), excludes("part")), job("b", 2, lasts(time.Hour)), big)
	want := sched.PlannedJob{Job: big.Name, Number: big.Number, Start: epoch.Add(time.Hour)}
	equal(t, "planned", w.Planned(w.now), map[string]sched.PlannedJob{"part": want, "idle": want})
}

func TestADeviceThatNoNodeHasListsTheKindsThatThereAre(t *testing.T) {
	w := newWorld(t, config{}, node("x", 4, npus(1)))
	j := job("j", 1)
	j.Demand.PerTask.Set("nvidia.com/gpu", 1)
	equal(t, "kinds", w.Explain(j, w.now).Blockers[0].Detail.(sched.TooLarge).Kinds, []string{npu})
}
