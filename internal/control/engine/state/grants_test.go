package state_test

import (
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
)

var cloudQuota = model.Blocker{Code: model.QuotaExceeded, Resource: "CPUS", Message: "the cloud is full", WaitingHelps: true}

// limitedPool has a queue that allows 4 CPUs.
func limitedPool(t *testing.T) *world {
	w := newWorld(t)
	w.configure(func(c *model.ClusterConfig) {
		c.Pools = []model.Pool{{Name: "cloud"}}
		c.Queues[0].Limits = map[string]float64{"cpus": 4}
	})
	return w
}

func (w *world) stall(job int64, stall *poolapi.Stall, blockers ...model.Blocker) {
	w.t.Helper()
	w.apply(state.UpdatePools{Jobs: map[int64]poolapi.JobReport{job: {Stall: stall, Blockers: blockers}}})
}

// slots has, by job, the slots that it is granted and those that are spare for it.
func (w *world) slots() map[int64][2]int {
	slots := map[int64][2]int{}
	for _, need := range w.machine.PoolView().Needs {
		slots[need.Job] = [2]int{need.Tasks, need.Spare}
	}
	return slots
}

func (w *world) usedCPUs() int64 { return w.machine.Queues()[0].Used.CPUMilli / 1000 }

func TestAStalledJobHoldsOnlyTheSlotsOfItsMachines(t *testing.T) {
	for name, c := range map[string]struct {
		gang, machines, wantGranted int
	}{
		"no machine":         {machines: 0, wantGranted: 0},
		"some machines":      {machines: 1, wantGranted: 1},
		"a gang with none":   {gang: 4, machines: 0, wantGranted: 0},
		"a gang with a part": {gang: 4, machines: 1, wantGranted: 4},
	} {
		t.Run(name, func(t *testing.T) {
			w := limitedPool(t)
			first := w.submit(model.Demand{Pool: "cloud", TaskCount: 4, Gang: c.gang})
			w.stall(first, &poolapi.Stall{Slots: c.machines}, cloudQuota)
			equal(t, "the CPUs in use", w.usedCPUs(), int64(c.wantGranted))
			second := w.submit(model.Demand{Pool: "cloud", TaskCount: 4})
			equal(t, "the slots of the second job", w.slots()[second][0], 4-c.wantGranted)
			equal(t, "the blockers of the first", w.why(first), []model.Code{model.QuotaExceeded})
			equal(t, "the second has a job ahead", slices.Contains(w.why(second), model.Priority), false)
		})
	}
}

func TestAStalledJobIsFirstInLineOnceTheCloudHasRoom(t *testing.T) {
	w := limitedPool(t)
	first := w.submit(model.Demand{Pool: "cloud", PerTask: model.Resources{CPUMilli: 4000}})
	w.stall(first, &poolapi.Stall{}, cloudQuota)
	second := w.submit(model.Demand{Pool: "cloud"})
	w.stall(first, &poolapi.Stall{Slots: 1})
	equal(t, "its blockers", w.why(first), []model.Code{model.QueueLimit})
	w.submit(model.Demand{Pool: "cloud"})
	equal(t, "the slots while the second job runs", w.slots(), map[int64][2]int{first: {0, 0}, second: {1, 0}})
	w.operate("cancel", second)
	equal(t, "the slots after that", w.slots(), map[int64][2]int{first: {1, 0}})
}

func TestJobsOnStandbyShareTheSpareSlotsAndLoseThemToAnyOther(t *testing.T) {
	w := limitedPool(t)
	for job := range int64(2) {
		w.submit(model.Demand{Pool: "cloud", TaskCount: 3})
		w.stall(job+1, &poolapi.Stall{Standby: true}, cloudQuota)
	}
	equal(t, "the slots", w.slots(), map[int64][2]int{1: {0, 3}, 2: {0, 1}})
	w.submit(model.Demand{Pool: "cloud", TaskCount: 2})
	equal(t, "the slots beside a third job", w.slots(), map[int64][2]int{1: {0, 2}, 2: {0, 0}, 3: {2, 0}})
}

func TestANewLeaderKnowsWhoIsStalledAndWhoHasMachines(t *testing.T) {
	w := limitedPool(t)
	stalled := w.submit(model.Demand{Pool: "cloud", TaskCount: 4})
	w.stall(stalled, &poolapi.Stall{}, cloudQuota)
	w.submit(model.Demand{Pool: "cloud", TaskCount: 3})
	w.submit(model.Demand{Pool: "cloud", TaskCount: 3})
	w.submit(model.Demand{Pool: "cloud", TaskCount: 3, Priority: 9})
	want := map[int64][2]int{1: {0, 0}, 2: {3, 0}, 3: {1, 0}}
	equal(t, "the slots", w.slots(), want)
	w.wait(time.Second)

	w.machine = w.db.load(w.now)
	w.apply(state.RestorePools{Machines: map[int64][]int{2: {2, 2}, 3: {1}}})
	equal(t, "the slots under the new leader", w.slots(), want)
	equal(t, "the stalled job's blockers", w.machine.Explain(w.now, stalled, true).Blockers[0].Message, cloudQuota.Message)
	w.wait(time.Second)
	equal(t, "its history", w.waitsOf(stalled), []string{"MACHINE_STARTING 0s in 1", "QUOTA_EXCEEDED 2s in 1"})
}
