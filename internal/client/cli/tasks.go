package cli

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) tasksCommand() *cobra.Command {
	var states []string
	var everyAttempt bool
	cmd := a.jobCommand("tasks JOB", "List a job's tasks, with what each used beside what it asked for", func(ctx context.Context, job jobRef) error {
		tasks, err := a.listTasks(ctx, job, withStates("", states))
		if err != nil {
			return err
		}
		list := view.TaskList{Tasks: tasks}
		if err := a.addAttempts(ctx, job, &list); err != nil {
			return err
		}
		if a.json {
			return a.printJSON(list)
		}
		return a.print(view.Tasks(list, everyAttempt, time.Now()))
	})
	addStateFlag(cmd, &states, "pending", "assigned", "running", "succeeded", "failed", "unexecuted")
	cmd.Flags().BoolVar(&everyAttempt, "attempts", false, "list every attempt, not only each task's latest")
	return a.reading(cmd)
}

func (a *app) listTasks(ctx context.Context, job jobRef, filter string) ([]view.Task, error) {
	tasks := []view.Task{}
	params := &client.ListTasksParams{Filter: optional(filter), PageSize: new(maxPage)}
	for {
		page, err := client.Decode[client.TaskPage](a.api.ListTasks(ctx, job.project, job.location, job.id, "group0", params))
		if err != nil {
			return nil, err
		}
		for _, task := range page.Tasks {
			index, err := strconv.Atoi(path.Base(task.Name))
			if err != nil {
				return nil, fmt.Errorf("the task %q has no index", task.Name)
			}
			if !a.json {
				task.Status.StatusEvents = nil // most of a task's bytes, and in no column
			}
			tasks = append(tasks, view.Task{Task: task, Index: index, Attempts: []client.Attempt{}})
		}
		if params.PageToken = optional(page.NextPageToken); params.PageToken == nil {
			return tasks, nil
		}
	}
}

func (a *app) addAttempts(ctx context.Context, job jobRef, list *view.TaskList) error {
	byIndex := make(map[int]*view.Task, len(list.Tasks))
	for i := range list.Tasks {
		byIndex[list.Tasks[i].Index] = &list.Tasks[i]
	}
	params := &client.ListAttemptsParams{PageSize: new(maxPage)}
	for {
		page, err := client.Decode[client.AttemptPage](a.api.ListAttempts(ctx, job.project, job.location, job.id, params))
		if err != nil {
			return err
		}
		list.Request = page.Request
		for _, attempt := range page.Attempts {
			if task := byIndex[attempt.Task]; task != nil {
				task.Attempts = append(task.Attempts, attempt)
			}
		}
		if params.PageToken = optional(page.NextPageToken); params.PageToken == nil {
			return nil
		}
	}
}
