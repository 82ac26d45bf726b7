package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

// Check is a dry run of Submit. It refuses what Submit would refuse, says whether the
// job would start now, and stores nothing.
func (s *Service) Check(ctx context.Context, caller trust.Caller, name model.JobName, read Reader) (*model.Check, error) {
	if err := caller.Check(trust.Submit, name.Project); err != nil {
		return nil, err
	}
	nameErr := s.checkNameIsFree(ctx, name)
	name.ID = cmp.Or(name.ID, "new-job")
	sub, spec, err := s.prepare(ctx, caller, name, read)
	if mistakes, hasMistakes := errors.AsType[*jobspec.Error](err); hasMistakes && errors.Is(nameErr, model.AlreadyExists) {
		mistakes.Problems = slices.Insert(mistakes.Problems, 0, jobspec.Problem{Message: nameErr.Error()})
	}
	if err != nil {
		return nil, err
	}
	if nameErr != nil {
		return nil, nameErr
	}
	job := sub.Job()
	wait, err := s.preview(ctx, caller, job, spec)
	if err != nil {
		return nil, err
	}
	if err := s.checkRetries(ctx, wait.Blockers); err != nil {
		return nil, err
	}

	e := newExplanation(job, wait)
	explain.SummarizeCheck(e)
	check := &model.Check{StartsNow: len(e.Blockers) == 0, Notes: []string{}, Explanation: *e}
	check.Notes = append(check.Notes, sub.Notes...)
	if wait.Resized != "" {
		check.Notes = append(check.Notes, wait.Resized)
	}
	check.Notes = append(check.Notes, s.notesOnSecrets(ctx, name.Project, spec)...)
	return check, nil
}

// preview says what a job that is not stored would wait for.
func (s *Service) preview(ctx context.Context, caller trust.Caller, job *store.Job, spec *jobspec.Job) (explain.Wait, error) {
	wait, err := s.engine.Check(ctx, job, caller.SeesAll())
	if err != nil {
		return wait, err
	}
	ofPool, err := s.poolBlockers(ctx, caller, job, spec)
	wait.Blockers = append(wait.Blockers, ofPool...)
	return wait, err
}

// checkNameIsFree passes a name that is malformed or has no id, since no job can have it.
func (s *Service) checkNameIsFree(ctx context.Context, name model.JobName) error {
	if _, mistakes := wellFormedName(name); len(mistakes) > 0 {
		return nil
	}
	_, err := s.store.Job(ctx, name, store.Brief)
	if errors.Is(err, model.NotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return errNameTaken(name)
}

// poolBlockers asks the job's pool, if it has one, what would keep it from making machines.
func (s *Service) poolBlockers(ctx context.Context, caller trust.Caller, job *store.Job, spec *jobspec.Job) ([]model.Blocker, error) {
	d := &job.Demand
	pools := s.engine.Config().Pools
	at := slices.IndexFunc(pools, func(p model.Pool) bool { return p.Name == d.Pool })
	if at < 0 {
		return nil, nil
	}
	need := poolapi.Need{Name: job.Name, UID: job.UID, Demand: d, Tasks: min(d.TaskCount, d.Parallelism), AtOnce: max(d.Gang, 1)}
	blockers, err := s.pools.Check(ctx, pools[at], need, spec.Batch)
	if err != nil {
		return nil, err
	}
	return explain.Subject{Name: job.Name, SeesAll: caller.SeesAll()}.OfPool(blockers), nil
}
