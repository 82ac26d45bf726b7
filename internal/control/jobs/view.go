package jobs

import (
	"context"
	"slices"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

// View is a whole job as one caller may see it.
type View struct {
	Stored *store.Job
	Spec   *jobspec.Job
	// Instances are the kinds of machine that a pool has made for the job.
	Instances []*batchpb.JobStatus_InstanceStatus
}

// Get reads a job.
func (s *Service) Get(ctx context.Context, caller trust.Caller, name model.JobName) (*View, error) {
	if err := caller.Check(trust.Read, name.Project); err != nil {
		return nil, err
	}
	stored, err := s.store.Job(ctx, name, store.WithSpec)
	if err != nil {
		return nil, err
	}
	return s.View(ctx, caller, stored)
}

const environmentHidden = "The job's environment is not shown: only its owner and admins may read what sbatch has captured."

// View completes a job that has been read with store.WithSpec, and leaves out what the caller may not see.
func (s *Service) View(ctx context.Context, caller trust.Caller, stored *store.Job) (*View, error) {
	spec, err := jobspec.Stored(stored.Spec, stored.Extras)
	if err != nil {
		return nil, err
	}
	spec.Batch.Priority = int64(stored.Priority) // The engine lowers it with its queue's cap, and never writes a spec.
	spec.ShowSize(&stored.Demand)
	// A personal job has captured its owner's whole environment, API keys included.
	if trust.IsPersonal(stored) && caller.May(trust.ReadEnvironment, stored) != nil {
		spec.Batch.GetTaskGroups()[0].GetTaskSpec().Environment = nil
		note := model.Event{Type: model.EventOperationalInfo, Time: stored.CreateTime, Description: environmentHidden}
		stored.Events = slices.Insert(stored.Events, 0, note)
	}
	view := &View{Stored: stored, Spec: spec}
	if stored.Demand.Pool != "" {
		view.Instances, err = s.pools.Instances(ctx, stored.Number)
		if err != nil {
			return nil, err
		}
	}
	return view, nil
}
