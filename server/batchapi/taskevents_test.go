package batchapi

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

func TestTheNewestEventByWholeSecondsHasTheLastExitCode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := time.Unix(1_800_000_000, 0)
		later := func() time.Time {
			now = now.Add(time.Duration(rapid.IntRange(0, 8).Draw(t, "pause")) * 200 * time.Millisecond)
			return now
		}
		stored := &store.Task{Attempts: make([]store.Attempt, rapid.IntRange(1, 4).Draw(t, "attempts"))}
		for i := range stored.Attempts {
			a := &stored.Attempts[i]
			a.Number = i
			a.State = model.TaskFailed
			a.AssignTime = later()
			a.StartTime = later()
			a.EndTime = later()
			a.Outcome = &model.Outcome{ExitCode: i + 1, Cause: model.CauseExitCode}
		}
		events := task(model.JobName{}, stored).GetStatus().GetStatusEvents()
		newest := events[0]
		for _, e := range events {
			if e.GetEventTime().GetSeconds() > newest.GetEventTime().GetSeconds() {
				newest = e
			}
		}
		if newest != events[len(events)-1] || int(newest.GetTaskExecution().GetExitCode()) != len(stored.Attempts) {
			t.Fatalf("the newest is %v, of %v", newest, events)
		}
		if late := newest.GetEventTime().AsTime().Sub(now); late < 0 || late > time.Second+time.Nanosecond {
			t.Fatalf("the last event is %v after the task's end", late)
		}
	})
}
