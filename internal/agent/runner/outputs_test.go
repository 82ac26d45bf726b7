package runner

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestEveryStopLimitsTheTimeForStoringOutputs(t *testing.T) {
	const never = 24 * time.Hour
	const usual = model.DefaultGracePeriod + 10*time.Minute
	for reason, want := range map[model.StopReason]time.Duration{
		model.StopCancelled: usual,
		model.StopDeadline:  usual,
		model.StopGang:      usual,
		model.StopPreempted: 90 * time.Second,
		model.StopShutdown:  17 * time.Second,
		model.StopStale:     0,
	} {
		synctest.Test(t, func(t *testing.T) {
			a := &Attempt{task: agentproto.Assignment{Outputs: []string{"results"}}, endGracePeriods: func() {}}
			a.ctx, a.end = context.WithCancelCause(t.Context())
			a.storing, a.endStoring = context.WithCancelCause(t.Context())
			began := time.Now()
			a.Stop(reason)
			select {
			case <-a.storing.Done():
				if cause := context.Cause(a.storing); !errors.Is(cause, stopped(reason)) {
					t.Errorf("%s: the cause is %v", reason, cause)
				}
			case <-time.After(never):
			}
			if got := time.Since(began); got != want {
				t.Errorf("%s leaves %v, want %v", reason, got, want)
			}
		})
	}
}
