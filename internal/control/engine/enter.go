package engine

import (
	"context"

	"github.com/candor-batch/candor/internal/control/engine/state"
)

// Locate finds a running task that a caller wants to enter.
func (e *Engine) Locate(ctx context.Context, job int64, task int, isTrusted bool) (state.Whereabouts, error) {
	return ask(ctx, e, request{}, func(m *state.Machine) (state.Whereabouts, error) { return m.Locate(job, task, isTrusted) })
}

// Enter records that somebody enters a running attempt.
func (e *Engine) Enter(ctx context.Context, entry state.Enter) error {
	return e.call(ctx, applying(entry))
}
