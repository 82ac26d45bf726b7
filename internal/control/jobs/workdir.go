package jobs

import (
	"context"
	"errors"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// Uploads is the part of uploads.Service that the service uses.
type Uploads interface {
	Reserve(ctx context.Context, archive model.Object, access trust.BucketAccess) (mistake string, err error)
}

// checkWorkdir makes sure that a job's tasks will find its archive. Rights come first, so that a refusal does not tell what exists.
func (s *Service) checkWorkdir(ctx context.Context, caller trust.Caller, project string, job *jobspec.Job, mistakes *syntax.Problems) error {
	archive, ok := model.ParseObject(job.Workdir())
	if !ok { // The job has none, or its reader has reported the mistake.
		return nil
	}
	access, err := caller.WorkdirAccess(s.engine.Config(), project, archive)
	if refusal, isRefused := errors.AsType[*trust.NotPermittedError](err); isRefused {
		job.Locate(refusal.Problems)
	}
	if err != nil {
		return err
	}
	mistake, err := s.Uploads.Reserve(ctx, archive, access)
	if mistake != "" {
		mistakes.Failf(jobspec.WorkdirPath, "%s", mistake)
	}
	return err
}
