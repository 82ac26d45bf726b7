package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

// prepare does all of a submission except storing it.
func (s *Service) prepare(ctx context.Context, caller trust.Caller, name model.JobName, read Reader) (*store.Submission, *jobspec.Job, error) {
	job, dependencies, err := s.readJob(ctx, caller, name, read)
	if err != nil {
		return nil, nil, err
	}
	build := func(job *jobspec.Job) (*store.Submission, error) {
		return s.newSubmission(ctx, caller, name, job, dependencies)
	}
	if _, isAsked := job.GPUs(); isAsked {
		job, err = s.chooseGPUs(ctx, caller, name.Location, job, build)
		if err != nil {
			return nil, nil, err
		}
	}
	sub, err := build(job)
	return sub, job, err
}

// newSubmission works out what is stored of a job. The dependencies give the number of each job that it waits for.
func (s *Service) newSubmission(ctx context.Context, caller trust.Caller, name model.JobName, job *jobspec.Job, dependencies map[string]int64) (_ *store.Submission, err error) {
	config := s.engine.Config()
	sub := &store.Submission{
		Name: name, UID: newUID(name.ID), Owner: caller.User, Grantor: caller.Grantor,
		CreateTime: time.Now().UTC().Truncate(time.Microsecond), // Postgres keeps no more
		Labels:     labelsOf(job),
	}
	sub.Demand, err = demandInQueue(job, config)
	if err != nil {
		return nil, err
	}
	sub.Demand.MarkServedBuckets(s.Buckets)
	choosePool(&sub.Demand, name.Location, config)
	takeShare(job, &sub.Demand)
	for i, dependency := range sub.Demand.After {
		sub.Demand.After[i].Number = dependencies[dependency.Job]
	}
	if err := s.findParts(ctx, &sub.Demand); err != nil {
		return nil, err
	}
	if err := giveRights(job, &sub.Demand, caller, config.Project(name.Project)); err != nil {
		return nil, err
	}
	sub.Notes = notesOn(job, &sub.Demand, config)
	if !caller.Trusted {
		sub.Notes = append(sub.Notes, capPriority(job, &sub.Demand, config)...)
	}
	if err := encodeSpec(sub, job); err != nil {
		return nil, err
	}
	return sub, nil
}

// giveRights gives a job its submitter's rights. A refusal has the line of each field.
func giveRights(job *jobspec.Job, d *model.Demand, caller trust.Caller, project model.Project) (err error) {
	if caller.UnixUser != "" {
		err = trust.RunAs(job.Batch, d, project.Name, caller.UnixUser)
	}
	if err == nil && !caller.Trusted {
		err = trust.Confine(job.Batch, d, project)
	}
	if refusal, isRefused := errors.AsType[*trust.NotPermittedError](err); isRefused {
		job.Locate(refusal.Problems)
	}
	return err
}

func labelsOf(job *jobspec.Job) []store.Label {
	var labels []store.Label
	add := func(scope store.LabelScope, from map[string]string) {
		for key, value := range from {
			labels = append(labels, store.Label{Scope: scope, Key: key, Value: value})
		}
	}
	add(store.JobLabel, job.Batch.GetLabels())
	add(store.AllocationLabel, job.Batch.GetAllocationPolicy().GetLabels())
	for _, r := range job.Batch.GetTaskGroups()[0].GetTaskSpec().GetRunnables() {
		add(store.RunnableLabel, r.GetLabels())
	}
	return labels
}

func encodeSpec(sub *store.Submission, job *jobspec.Job) (err error) {
	sub.Spec, err = proto.Marshal(job.Batch)
	if err != nil {
		return err
	}
	if !job.Extras.IsZero() {
		sub.Extras, err = json.Marshal(job.Extras)
	}
	return err
}
