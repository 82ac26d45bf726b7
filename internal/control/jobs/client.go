package jobs

import (
	"context"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Renew keeps a job alive for another client timeout. The answer tells the client whether the job has ended.
func (s *Service) Renew(ctx context.Context, caller trust.Caller, name model.JobName) (model.JobSummary, error) {
	return s.asClient(ctx, caller, name, func(job *store.Job) error {
		return s.engine.Renew(ctx, job.Number)
	})
}

// End stops a job for its client, and gives its running tasks an exit code.
func (s *Service) End(ctx context.Context, caller trust.Caller, name model.JobName, end model.ClientEnd) (model.JobSummary, error) {
	if end.Signal != "" {
		signal, err := model.ParseSignal(string(end.Signal))
		if err != nil {
			return model.JobSummary{}, model.InvalidArgument.Errorf("signal: %v", err)
		}
		if end.ExitCode == nil || *end.ExitCode == 0 {
			return model.JobSummary{}, model.InvalidArgument.Errorf("a signal needs an exitCode other than 0, such as %d", 128+signal.Number())
		}
		end.Signal = signal
	}
	return s.asClient(ctx, caller, name, func(job *store.Job) error {
		return s.engine.End(ctx, job.Number, end, caller.User)
	})
}

// asClient needs the owner's rights, since a client decides how long its job runs, and whether those that depend on it may start.
func (s *Service) asClient(ctx context.Context, caller trust.Caller, name model.JobName, change func(*store.Job) error) (model.JobSummary, error) {
	return s.update(ctx, caller, trust.Change, name, func(job *store.Job) error {
		if job.Demand.ClientTimeout == 0 {
			return model.FailedPrecondition.Errorf("job %s has no candor.clientTimeout, so no client renews or ends it", name.ID)
		}
		return change(job)
	})
}
