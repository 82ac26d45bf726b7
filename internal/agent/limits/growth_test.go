package limits

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

func TestTasksYieldOnlyWhileTheyGrowOnANodeThatIsNearlyFull(t *testing.T) {
	n, g := guarded(use("good", 250, 300))
	now := time.Now()
	for _, step := range []struct {
		what         string
		after        time.Duration
		growth, room int64
		want         bool
	}{
		{"growth with much room", 0, 50 * mib, cgroup.Unlimited, false},
		{"little room without growth", time.Second, 0, 2 * testMargin, false},
		{"growth with little room", time.Second, mib, 2 * testMargin, true},
		{"a short rest", yieldTime - 1, 0, 2 * testMargin, true},
		{"a long rest", 1, 0, 2 * testMargin, false},
	} {
		now = now.Add(step.after)
		n.grown += step.growth
		n.poolRoom = step.room
		g.look(now)
		if got := n.isYielding.Load(); got != step.want {
			t.Errorf("after %s, yielding is %v", step.what, got)
		}
	}
}

func TestThePoolStopsYieldingWhenTheLastTaskEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, g := guarded()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		remove := g.Add("last", &Task{})
		go g.Run(ctx, nil)
		synctest.Wait()
		if !n.isYielding.Load() {
			t.Error("the pool has filled the node, and does not yield")
		}
		remove()
		time.Sleep(time.Hour)
		if n.isYielding.Load() {
			t.Error("the pool still yields")
		}
	})
}
