package jobs

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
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

// maxPairingBytes bounds the lists of indexes that a job's demand holds for its eachTask dependencies.
const maxPairingBytes = 1 << 20

// findParts says which tasks of the other jobs a demand's dependencies mean. They must have their numbers.
func (s *Service) findParts(ctx context.Context, d *model.Demand) error {
	if len(d.After) == 0 {
		return nil
	}
	layouts := map[int64]layout{}
	own := layoutOf(d)
	pairingBytes := 0
	for i := range d.After {
		dependency := &d.After[i]
		if dependency.Part == nil && !dependency.EachTask && d.Slurm == "" {
			continue
		}
		other, isKnown := layouts[dependency.Number]
		if !isKnown {
			stored, err := s.store.JobByNumber(ctx, dependency.Number, store.WithDemand)
			if err != nil {
				return err
			}
			other = layoutOf(&stored.Demand)
			layouts[dependency.Number] = other
		}
		dependency.OfArray = other.isArray
		if part := dependency.Part; part != nil {
			if part.Task >= other.tasks {
				return model.InvalidArgument.Errorf("%s.task: job %s has no task %d", syntax.Index("candor.after", i), dependency.Job, part.Task)
			}
			position := part.Task / other.size
			dependency.Part = &model.Part{Task: position * other.size, Size: other.size, Index: other.indexes.At(position)}
		}
		if dependency.EachTask && !own.isWhole && !other.isWhole {
			dependency.Pairing = &model.Pairing{Own: own.indexes.String(), Other: other.indexes.String(), Size: other.size}
			pairingBytes += len(dependency.Pairing.Own) + len(dependency.Pairing.Other)
		}
		if pairingBytes > maxPairingBytes {
			return model.InvalidArgument.Errorf("candor.after: the lists of the indexes that eachTask pairs take more than %d bytes", maxPairingBytes)
		}
	}
	return nil
}

// layout is how a job's tasks form parts that can start and end by themselves.
type layout struct {
	tasks, size int
	indexes     indexes.Set // Users know the Nth part by the Nth of these.
	isArray     bool        // The indexes are those of an array of sbatch's.
	isWhole     bool        // Its tasks have no counterparts, since they stand or fall together.
}

func layoutOf(d *model.Demand) layout {
	l := layout{tasks: d.TaskCount, size: d.PartSize(), indexes: indexes.Range(0, d.TaskCount/d.PartSize())}
	array := slurmspec.Of(d).Array
	if array == "" {
		l.isWhole = d.Slurm != "" || d.IsGang() && d.GangSize == 0
		return l
	}
	l.isArray = true
	l.indexes, _ = indexes.ParseSet(array) // Submission has checked the list.
	return l
}
