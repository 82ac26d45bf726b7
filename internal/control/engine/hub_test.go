package engine

import (
	"testing"

	"github.com/candor-batch/candor/store"
)

func TestAFollowerWakesOnlyThoseWhoseJobHasChanged(t *testing.T) {
	seen := store.JobMark{Job: 1, Version: 5, LogEnd: 10}
	other := store.JobMark{Job: 2, Version: 1}
	for name, c := range map[string]struct {
		before jobMarks
		now    []store.JobMark
		want   News
	}{
		"nothing has changed":     {jobMarks{1: seen}, []store.JobMark{seen}, 0},
		"another job has changed": {jobMarks{1: seen, 2: {Job: 2}}, []store.JobMark{seen, other}, 0},
		"it has changed":          {jobMarks{1: seen}, []store.JobMark{{Job: 1, Version: 6, LogEnd: 10}}, Changed},
		"it has finished":         {jobMarks{1: seen}, []store.JobMark{{Job: 1, Version: 6, LogEnd: 10, Finished: true}}, Changed | Finished},
		"it has printed":          {jobMarks{1: seen}, []store.JobMark{{Job: 1, Version: 5, LogEnd: 11}}, Logged},
		"it is watched anew":      {nil, []store.JobMark{seen}, allNews},
		"it has expired":          {jobMarks{1: seen}, nil, allNews},
	} {
		t.Run(name, func(t *testing.T) {
			var hub Hub
			woken := map[News]<-chan struct{}{}
			for _, kind := range []News{Changed, Finished, Logged} {
				woken[kind], _ = hub.Watch(1, kind)
			}
			hub.notifyOfMarks([]int64{1, 2}, c.before, c.now)
			var got News
			for kind, signals := range woken {
				if len(signals) > 0 {
					got |= kind
				}
			}
			if got != c.want {
				t.Errorf("woke the watchers of %03b, want %03b", got, c.want)
			}
		})
	}
}
