package jobs

import (
	"context"
	"fmt"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// ToEnter returns a job if the caller may enter it, and it has that task.
func (s *Service) ToEnter(ctx context.Context, caller trust.Caller, name model.JobName, task int) (*store.Job, error) {
	job, err := s.store.Job(ctx, name, store.WithDemand)
	if err != nil {
		return nil, err
	}
	if err := caller.May(trust.Enter, job); err != nil {
		return nil, err
	}
	return job, CheckTask(job, task)
}

// HasTaskEnded tells a task that will not run any more from one that is waiting.
func (s *Service) HasTaskEnded(ctx context.Context, name model.JobName, task int) (bool, error) {
	unended := []model.TaskState{model.TaskPending, model.TaskAssigned, model.TaskRunning}
	job, tasks, err := s.store.Tasks(ctx, store.TaskQuery{Job: name, States: unended, From: task, Limit: 1})
	if err != nil {
		return false, err
	}
	return job.State.Finished() || len(tasks) == 0 || tasks[0].Index != task, nil
}

// AuditOfEntry describes for the audit log that a caller enters a task.
func AuditOfEntry(caller trust.Caller, job *store.Job, task int, purpose string) store.AuditEntry {
	return auditEntry(caller, "enterTask", job, fmt.Sprintf("task %d, %s", task, purpose))
}
