package jobs

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// maxFailureKinds bounds the failures of one explanation.
const maxFailureKinds = 20

// Explain says why a job waits and why its tasks failed.
func (s *Service) Explain(ctx context.Context, caller trust.Caller, name model.JobName) (*model.Explanation, error) {
	if err := caller.Check(trust.Read, name.Project); err != nil {
		return nil, err
	}
	job, wait, err := s.currentWait(ctx, caller, name)
	if err != nil {
		return nil, err
	}
	groups, err := s.store.Failures(ctx, job.Number, maxFailureKinds)
	if err != nil {
		return nil, err
	}
	e := newExplanation(job, wait)
	subject := explain.Subject{Name: job.Name, Demand: &job.Demand}
	for _, g := range groups {
		e.MoreFailures = g.Kinds - len(groups)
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
	if wait.Stopping != "" {
		e.Summary += " " + wait.Stopping
	}
	return e, nil
}

// currentWait reads a job together with what it waits for, which is nothing once it has finished.
func (s *Service) currentWait(ctx context.Context, caller trust.Caller, name model.JobName) (*store.Job, explain.Wait, error) {
	job, err := s.store.Job(ctx, name, store.WithDemand)
	if err != nil || job.State.Finished() {
		return job, explain.Wait{}, err
	}
	wait, err := s.engine.Explain(ctx, job.Number, caller.SeesAll())
	if err != nil {
		return nil, explain.Wait{}, err
	}
	// The engine has brought the job's record up to date, and the job may have ended meanwhile.
	job, err = s.store.JobByNumber(ctx, job.Number, store.WithDemand)
	if err != nil || job.State.Finished() {
		return job, explain.Wait{}, err
	}
	return job, wait, nil
}

// newExplanation has empty lists in place of nil ones, which JSON would show as null.
func newExplanation(job *store.Job, wait explain.Wait) *model.Explanation {
	return &model.Explanation{
		Job: job.Name.String(), State: job.State, Estimate: wait.Estimate, Remedies: wait.Remedies,
		Blockers: append([]model.Blocker{}, wait.Blockers...), Failures: []model.Failure{}, History: []model.Wait{},
	}
}
