package sched_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestAStalledJobIsToldOfALimitThatItCanNeverMeet(t *testing.T) {
	for cpus, want := range map[float64][]model.Code{1: {model.QueueLimit}, 2: nil} {
		w := newWorld(t, queues(model.Queue{Name: model.DefaultQueue, Limits: limits{"cpus": cpus}}))
		j := job("j", 2)
		j.Demand.Pool = "cloud"
		j.Ceiling = new(0)
		w.submit(j)
		var got []model.Code
		for _, b := range w.Explain(j, w.now).Blockers {
			got = append(got, b.Code)
		}
		equal(t, "the blockers", got, want)
		equal(t, "the pool is asked for a machine", w.UsefulSlots(j) > 0, want == nil)
	}
}
