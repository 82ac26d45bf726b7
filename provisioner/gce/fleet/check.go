package fleet

import (
	"context"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/provisioner"
)

// Check says what would keep a job from getting enough machines to start now.
// It cannot foresee a stock-out.
func (f *Fleet) Check(ctx context.Context, job provisioner.Job) ([]model.Blocker, error) {
	blockers, err := f.check(ctx, job)
	refusal := refusalOf(err)
	if refusal == nil {
		return blockers, nil
	}
	if refusal.Kind == Unanswered {
		return nil, model.Unavailable.Errorf("pool %s: %v", job.Pool.Name, err)
	}
	b := refusal.blocker()
	if refusal.Kind == Invalid {
		b.Message += "; once submitted, the job would fail with this"
	}
	return []model.Blocker{b}, nil
}

func (f *Fleet) check(ctx context.Context, job provisioner.Job) ([]model.Blocker, error) {
	backend, err := f.backend(ctx, job.Pool)
	if err != nil {
		return nil, err
	}
	offered, err := backend.Plan(ctx, job)
	if err != nil {
		return nil, err
	}
	p := newPlan(offered)
	survey, machines, err := f.read(ctx, job.Pool, p.scope)
	if err != nil {
		return nil, err
	}
	ledger := survey.ledger(machines)
	for _, m := range machines {
		_, shown := survey.Instances[Address{m.Zone, m.Name}]
		if shown && m.IsIdle() { // The job would either take it or have it deleted.
			ledger.Release(ledgerEntry(m))
		}
	}
	ask := p.ask(&job.Need)
	if decided := ledger.Decide(ask); len(decided.Grants) == 0 {
		return decisionBlockers(decided, ask, survey.Project, false), nil
	}
	return nil, nil
}
