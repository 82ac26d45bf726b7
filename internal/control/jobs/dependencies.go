package jobs

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// resolveDependencies fills in the numbers of the jobs that a new job waits for. They must
// exist already, so no cycle can form.
func (s *Service) resolveDependencies(ctx context.Context, caller trust.Caller, sub *store.Submission) error {
	for i := range sub.Demand.After {
		dependency := &sub.Demand.After[i]
		other, err := s.findJob(ctx, sub.Name, dependency.Job)
		if errors.Is(err, model.NotFound) {
			return errUnknownDependency(sub.Name, dependency)
		}
		if err != nil {
			return err
		}
		// The same answer for a hidden job keeps the caller from learning that it exists.
		if !caller.Sees(other.Name.Project) {
			return errUnknownDependency(sub.Name, dependency)
		}
		dependency.Number = other.Number
	}
	return nil
}

func errUnknownDependency(waiter model.JobName, dependency *model.Dependency) error {
	field := "candor.after"
	if dependency.Fatal {
		field = "dependencies"
	}
	if dependency.Job == waiter.ID || dependency.Job == waiter.String() {
		return model.InvalidArgument.Errorf("%s: the job would wait for itself, which is a cycle", field)
	}
	return model.InvalidArgument.Errorf("%s: there is no job %s; submit it before the jobs that wait for it", field, dependency.Job)
}

// findJob reads a job by its number, by its full name, or by its id in the waiter's project and location.
func (s *Service) findJob(ctx context.Context, waiter model.JobName, reference string) (*store.Job, error) {
	if number, err := strconv.ParseInt(reference, 10, 64); err == nil {
		return s.store.JobByNumber(ctx, number, store.Brief)
	}
	name := model.JobName{Project: waiter.Project, Location: waiter.Location, ID: reference}
	if parts := strings.Split(reference, "/"); len(parts) == 6 {
		name = model.JobName{Project: parts[1], Location: parts[3], ID: parts[5]}
	}
	return s.store.Job(ctx, name, store.Brief)
}
