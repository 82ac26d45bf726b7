package jobs

import (
	"context"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/store"
)

// Hold keeps a job from starting more tasks.
func (s *Service) Hold(ctx context.Context, caller trust.Caller, name model.JobName) (model.JobSummary, error) {
	return s.update(ctx, caller, trust.Stop, name, func(job *store.Job) error {
		return s.engine.Hold(ctx, job, true, caller.User)
	})
}

// Release lets a held job start tasks again.
func (s *Service) Release(ctx context.Context, caller trust.Caller, name model.JobName) (model.JobSummary, error) {
	return s.update(ctx, caller, trust.Run, name, func(job *store.Job) error {
		return s.engine.Hold(ctx, job, false, caller.User)
	})
}

// Retry runs again those tasks of a finished job that did not succeed.
func (s *Service) Retry(ctx context.Context, caller trust.Caller, name model.JobName) (model.JobSummary, error) {
	return s.update(ctx, caller, trust.Run, name, func(job *store.Job) error {
		return s.engine.Retry(ctx, job.Number, requester(caller))
	})
}

// Requeue starts tasks again without using a retry. The tasks are in ascending order, or nil for all.
// With hold, they wait until the job is released.
func (s *Service) Requeue(ctx context.Context, caller trust.Caller, name model.JobName, tasks []int, hold bool) (model.JobSummary, error) {
	return s.update(ctx, caller, trust.Run, name, func(job *store.Job) error {
		if err := checkTasks(job, tasks); err != nil {
			return err
		}
		return s.engine.Requeue(ctx, job.Number, tasks, hold, requester(caller))
	})
}

// CancelTasks stops some tasks for good, and lets the others go on. The tasks are in ascending order.
func (s *Service) CancelTasks(ctx context.Context, caller trust.Caller, name model.JobName, tasks []int) (model.JobSummary, error) {
	return s.update(ctx, caller, trust.Stop, name, func(job *store.Job) error {
		if err := checkTasks(job, tasks); err != nil {
			return err
		}
		return s.engine.CancelTasks(ctx, job.Number, tasks, auditEntry(caller, "cancelTasks", job, "tasks "+indexes.Fold(tasks)))
	})
}

// Signal sends a signal to running tasks. The tasks are in ascending order, or nil for all.
func (s *Service) Signal(ctx context.Context, caller trust.Caller, name model.JobName, tasks []int, d model.Delivery) (model.JobSummary, error) {
	signal, err := model.ParseSignal(string(d.Signal))
	if err != nil {
		return model.JobSummary{}, model.InvalidArgument.Errorf("signal: %v", err)
	}
	d.Signal = signal
	if d.Step != "" && d.Target != model.SignalSteps {
		return model.JobSummary{}, model.InvalidArgument.Errorf("step: goes only with the target %s", model.SignalSteps)
	}
	return s.update(ctx, caller, trust.Change, name, func(job *store.Job) error {
		if err := checkTasks(job, tasks); err != nil {
			return err
		}
		note := d.String()
		if tasks != nil {
			note += " to tasks " + indexes.Fold(tasks)
		}
		return s.engine.Signal(ctx, job, tasks, d, auditEntry(caller, "signalJob", job, note))
	})
}

// update changes a job if the caller may, and returns the job as it is afterwards.
func (s *Service) update(ctx context.Context, caller trust.Caller, action trust.Action, name model.JobName, change func(*store.Job) error) (model.JobSummary, error) {
	job, err := s.store.Job(ctx, name, store.WithDemand)
	if err != nil {
		return model.JobSummary{}, err
	}
	if err := caller.May(action, job); err != nil {
		return model.JobSummary{}, err
	}
	if err := change(job); err != nil {
		return model.JobSummary{}, err
	}
	changed, err := s.store.JobByNumber(ctx, job.Number, store.Brief)
	if err != nil {
		return model.JobSummary{}, err
	}
	return changed.Summary(), nil
}

func checkTasks(job *store.Job, ascending []int) error {
	if len(ascending) == 0 {
		return nil
	}
	return CheckTask(job, ascending[len(ascending)-1])
}

func requester(caller trust.Caller) engine.Requester {
	return engine.Requester{User: caller.User, Grantor: caller.Grantor}
}
