package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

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
