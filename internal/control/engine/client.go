package engine

import (
	"context"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
)

// Renew says that a job's client is still there.
func (e *Engine) Renew(ctx context.Context, number int64) error {
	return e.applyToJob(ctx, number, state.Renew{Job: number})
}

// End stops a job for its client.
func (e *Engine) End(ctx context.Context, number int64, end model.ClientEnd, by string) error {
	return e.applyToJob(ctx, number, state.End{Job: number, ExitCode: end.ExitCode, Signal: end.Signal, By: by})
}
