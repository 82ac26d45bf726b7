package jobs

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
	"github.com/candor-batch/candor/store"
)

// findDependencies returns the numbers of the jobs that a new job waits for, by the names that it gives
// them. They must exist already, so no cycle can form. Those that do not are added to unknown.
func (s *Service) findDependencies(
	ctx context.Context, caller trust.Caller, waiter model.JobName, references []jobspec.Reference, unknown *syntax.Problems,
) (map[string]int64, error) {
	numbers := make(map[string]int64, len(references))
	for _, reference := range references {
		other, err := s.findJob(ctx, waiter, reference.Name)
		switch {
		case err != nil && !errors.Is(err, model.NotFound):
			return nil, err
		case err == nil && caller.Sees(other.Name.Project):
			numbers[reference.Name] = other.Number
		case reference.Name == waiter.ID || reference.Name == waiter.String():
			unknown.Failf(reference.Path, "the job would wait for itself, which is a cycle")
		default: // The same answer for a hidden job keeps the caller from learning that it exists.
			unknown.Failf(reference.Path, "there is no job %s; submit it before the jobs that wait for it", reference.Name)
		}
	}
	return numbers, nil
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
