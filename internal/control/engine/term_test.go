package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

func TestABurstOfJobsSharesTheCommitsOfTheirBlockers(t *testing.T) {
	loop := newTerm(t.Context(), &Engine{}, nil)
	loop.machine = state.New(loop.now, time.Minute, state.Snapshot{})
	began := loop.now
	submitted := map[int64]time.Time{}
	for i, step := range []struct {
		at               time.Duration
		submits, isAsked bool
		wantWritten      int
	}{
		{at: 0, submits: true, wantWritten: 1},
		{at: time.Millisecond, submits: true},
		{at: 2 * time.Millisecond, submits: true},
		{at: recordGap, wantWritten: 2},
		{at: recordGap + time.Millisecond, submits: true},
		{at: recordGap + 2*time.Millisecond, isAsked: true, wantWritten: 1},
	} {
		loop.now = began.Add(step.at)
		if step.submits {
			job := store.Submission{Number: int64(i + 1), CreateTime: loop.now, Demand: model.Demand{TaskCount: 1, Hold: true}}
			submitted[job.Number] = loop.now
			if err := loop.apply(state.Admit{Job: job.Job()}); err != nil {
				t.Fatal(err)
			}
		}
		if step.isAsked {
			loop.waiting = []request{{}}
		}
		loop.machine.KeepTime(loop.now)
		loop.machine.Schedule(loop.now)
		loop.machine.NoteChanges(loop.now)
		loop.paceRecords()
		written := loop.machine.EndTurn().Changes.Jobs
		if len(written) != step.wantWritten {
			t.Fatalf("at %v, %d jobs were written, want %d", step.at, len(written), step.wantWritten)
		}
		for _, j := range written {
			if j.Reason != string(model.Held) || !j.Waits[0].FirstTime.Equal(submitted[j.Number]) {
				t.Errorf("job %d has the reason %q and the waits %v, want a hold since %v", j.Number, j.Reason, j.Waits, submitted[j.Number])
			}
		}
		loop.nextReview = loop.now.Add(time.Hour)
		if len(written) == 0 && loop.nextTurn().After(loop.nextRecord) {
			t.Errorf("at %v, no turn is due when the records are", step.at)
		}
	}
}

func TestATurnStopsTakingRequestsOnceItIsLarge(t *testing.T) {
	for name, c := range map[string]struct{ bytes, wantLeft int }{
		"small requests": {bytes: 10, wantLeft: 0},
		"large requests": {bytes: maxTurnBytes / 4, wantLeft: 6},
	} {
		t.Run(name, func(t *testing.T) {
			loop := newTerm(t.Context(), &Engine{}, nil)
			loop.machine = state.New(loop.now, time.Minute, state.Snapshot{})
			job := store.Submission{Number: 1, Demand: model.Demand{TaskCount: 1}}
			if err := loop.apply(state.Admit{Job: job.Job()}); err != nil {
				t.Fatal(err)
			}
			for i := range 10 {
				loop.inbox <- applying(state.Hold{Job: 1, Held: i%2 == 0, By: strings.Repeat("x", c.bytes)})
			}
			loop.drainInbox()
			if left := len(loop.inbox); left != c.wantLeft {
				t.Errorf("%d requests are left for the next turn, want %d", left, c.wantLeft)
			}
		})
	}
}
