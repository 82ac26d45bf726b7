package candorapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/batchapi"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// maxFailureKinds bounds the failures of one explanation.
const maxFailureKinds = 20

func (a *API) explainJob(r *rest.Request) (any, error) {
	return a.Explain(r.Context(), r.Caller, r.JobName())
}

// Explain says why a job waits and why its tasks failed.
func (a *API) Explain(ctx context.Context, caller auth.Caller, name model.JobName) (*model.Explanation, error) {
	job, err := a.Store.Job(ctx, name, store.WithDemand)
	if err != nil {
		return nil, err
	}
	var wait explain.Wait
	if job.State.Active() {
		if wait, err = a.Engine.Explain(ctx, job.Number, caller.SeesAll()); err != nil {
			return nil, err
		}
		if job, err = a.Store.JobByNumber(ctx, job.Number, store.WithDemand); err != nil {
			return nil, err
		}
		if !job.State.Active() {
			wait = explain.Wait{}
		}
	}
	groups, err := a.Store.Failures(ctx, job.Number, maxFailureKinds)
	if err != nil {
		return nil, err
	}
	e := explanation(job, wait)
	subject := explain.Subject{Name: job.Name, Demand: &job.Demand}
	for _, g := range groups {
		e.Failures = append(e.Failures, subject.Failure(explain.Failures{
			First: g.First.Attempt, Count: g.Count, Nodes: g.Nodes, LeastPeak: g.LeastPeak,
			EndOfLog: g.EndOfLog, LogIsPartial: g.LogIsPartial, GoodElsewhere: g.GoodElsewhere,
		}))
	}
	now := time.Now().UTC()
	for _, w := range job.Waits {
		e.History = append(e.History, w.Until(now))
	}
	e.Summary = explain.Summary(name.ID, job.Tasks, e, job.Failure)
	return e, nil
}

func explanation(job *store.Job, wait explain.Wait) *model.Explanation {
	return &model.Explanation{
		Job: job.Name.String(), State: job.State, Blockers: listed(wait.Blockers), Estimate: wait.Estimate, Remedies: wait.Remedies,
		Failures: []model.Failure{}, History: []model.Wait{},
	}
}

func (a *API) checkJob(r *rest.Request) (any, error) {
	name := r.JobName()
	name.ID = cmp.Or(r.Query.Get("jobId"), "new-job")
	sub, spec, err := a.Batch.Prepare(r.Context(), r.Caller, name, batchapi.FileIn(r))
	if err == nil && r.Query.Get("jobId") != "" {
		err = a.Batch.CheckFree(r.Context(), name)
	}
	if err != nil {
		return nil, err
	}
	job := sub.Job()
	wait, err := a.Engine.Check(r.Context(), job, r.Caller.SeesAll())
	if err != nil {
		return nil, err
	}
	pools, d := a.Engine.Config().Pools, &job.Demand
	if at := slices.IndexFunc(pools, func(p model.Pool) bool { return p.Name == d.Pool }); at >= 0 {
		need := poolapi.Need{Name: job.Name, UID: job.UID, Demand: d, Tasks: min(d.TaskCount, d.Parallelism), AtOnce: max(d.Gang, 1)}
		ofPool, err := a.Machines.Check(r.Context(), pools[at], need, spec.Batch)
		if err != nil {
			return nil, err
		}
		wait.Blockers = append(wait.Blockers, explain.Subject{Name: job.Name, SeesAll: r.Caller.SeesAll()}.OfPool(ofPool)...)
	}
	for _, secret := range spec.Secrets(0) {
		if _, found, err := a.Vault.Open(r.Context(), secret); !found && err == nil {
			sub.Notes = append(sub.Notes, "The secret "+secret+" does not exist, so tasks would fail to launch; `candor secret set` makes it.")
		}
	}
	e := explanation(job, wait)
	e.Summary = explain.CheckSummary(e.Blockers)
	return model.Check{StartsNow: len(e.Blockers) == 0, Notes: listed(sub.Notes), Explanation: *e}, nil
}
