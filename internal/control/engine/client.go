package engine

import (
	"context"

	"github.com/candor-batch/candor/internal/control/engine/state"
)

// Renew says that a job's client is still there.
func (e *Engine) Renew(ctx context.Context, number int64) error {
	return e.applyToJob(ctx, number, state.Renew{Job: number})
}

// End stops a job for its client. The exit code is nil if the client has died without one.
func (e *Engine) End(ctx context.Context, number int64, exitCode *int, by string) error {
	return e.applyToJob(ctx, number, state.End{Job: number, ExitCode: exitCode, By: by})
}
