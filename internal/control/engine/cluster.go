package engine

import (
	"context"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/clusterfile"
)

// Apply creates or updates what a cluster file names, all or nothing.
func (e *Engine) Apply(ctx context.Context, file model.ClusterConfig) ([]model.ConfigChange, error) {
	return decide(ctx, e, func(t *term) ([]model.ConfigChange, error) {
		merged, changes, err := clusterfile.Merge(*t.machine.Config(), file)
		if err != nil {
			return nil, err
		}
		return changes, t.apply(state.Configure{Config: merged})
	})
}

// Edit makes one small change to the cluster file. No other change can come between its read and its write.
func (e *Engine) Edit(ctx context.Context, edit model.ClusterEdit) (model.ClusterEditResult, error) {
	return decide(ctx, e, func(t *term) (model.ClusterEditResult, error) {
		edited, result, err := clusterfile.Edit(*t.machine.Config(), edit)
		if err != nil {
			return result, err
		}
		return result, t.apply(state.Configure{Config: edited})
	})
}

// Remove takes one entry out of the cluster file.
func (e *Engine) Remove(ctx context.Context, kind, name string) error {
	return e.call(ctx, request{change: func(t *term) error {
		t.admitStored()
		return t.apply(state.RemoveEntry{Kind: kind, Name: name})
	}})
}

// Queues says what each queue holds, and what most of its jobs wait for.
func (e *Engine) Queues(ctx context.Context) ([]model.QueueStatus, error) {
	return query(ctx, e, (*state.Machine).Queues)
}

// Quotas says what is charged to the cluster file's quotas.
func (e *Engine) Quotas(ctx context.Context) ([]model.QuotaStatus, error) {
	return query(ctx, e, (*state.Machine).Quotas)
}

// Reservations says how the reservations of own nodes are used.
func (e *Engine) Reservations(ctx context.Context) ([]model.ReservationStatus, error) {
	return query(ctx, e, (*state.Machine).Reservations)
}

// Load is what the engine holds, in sums.
type Load = state.Load

// Load returns the engine's current totals.
func (e *Engine) Load(ctx context.Context) (Load, error) {
	return query(ctx, e, (*state.Machine).Load)
}
