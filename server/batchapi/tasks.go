package batchapi

import (
	"context"
	"math"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

var taskStates = []model.TaskState{
	model.TaskPending, model.TaskAssigned, model.TaskRunning, model.TaskSucceeded, model.TaskFailed, model.TaskUnexecuted,
}

func checkGroup(job model.JobName, group string) error {
	if group != groupID {
		return model.NotFound.Errorf("job %s has no task group %q; its one group is %s", job, group, groupID)
	}
	return nil
}

// GetTask reads a task with its events.
func (s *Service) GetTask(ctx context.Context, job model.JobName, group string, index int) (*batchpb.Task, error) {
	if err := checkGroup(job, group); err != nil {
		return nil, err
	}
	stored, tasks, err := s.store.Tasks(ctx, store.TaskQuery{Job: job, States: taskStates, From: min(index, math.MaxInt32), Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(tasks) == 0 || tasks[0].Index != index {
		return nil, model.NotFound.Errorf("job %s has no task %d; its last is %d", job, index, stored.Tasks.Total()-1)
	}
	return task(job, &tasks[0]), nil
}

// ListTasks reads a page of a job's tasks.
func (s *Service) ListTasks(ctx context.Context, job model.JobName, group string, l List) (*batchpb.ListTasksResponse, error) {
	if err := checkGroup(job, group); err != nil {
		return nil, err
	}
	size, err := rest.PageSize(l.PageSize, rest.MaxPageSize)
	if err != nil {
		return nil, err
	}
	states, err := filteredStates(l.Filter)
	if err != nil {
		return nil, err
	}
	pager := rest.NewPager[uint32](job, l.Filter)
	from, err := pager.Parse(l.PageToken)
	if err != nil {
		return nil, err
	}
	// The task after the page tells where the next page begins.
	_, tasks, err := s.store.Tasks(ctx, store.TaskQuery{Job: job, States: states, From: int(min(from, math.MaxInt32)), Limit: size + 1})
	if err != nil {
		return nil, err
	}
	page := &batchpb.ListTasksResponse{}
	if len(tasks) > size {
		page.NextPageToken = pager.Token(uint32(tasks[size].Index))
		tasks = tasks[:size]
	}
	for i := range tasks {
		page.Tasks = append(page.Tasks, task(job, &tasks[i]))
	}
	return page, nil
}

// filteredStates lists the states that a filter matches.
func filteredStates(text string) (states []model.TaskState, err error) {
	expr, err := filter.Parse(text)
	if err != nil {
		return nil, err
	}
	for _, state := range taskStates {
		matches, err := filter.Eval(expr, func(c filter.Comparison) (bool, error) {
			if field := filter.Fold(c.Path); field != "state" && field != "status.state" {
				return false, c.Unknown("status.state")
			}
			name, err := c.Enum(batchpb.TaskStatus_State_value)
			return c.Is(name == string(state)), err
		})
		if err != nil {
			return nil, err
		}
		if matches {
			states = append(states, state)
		}
	}
	return states, nil
}

func taskState(state model.TaskState) batchpb.TaskStatus_State {
	return batchpb.TaskStatus_State(batchpb.TaskStatus_State_value[string(state)])
}
