package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) profileCommand() *cobra.Command {
	var task, attempt int32
	var cmd *cobra.Command
	cmd = a.withJSONFlag(a.jobCommand("profile JOB", "Plot what a job's tasks have used, beside what they asked for", func(ctx context.Context, job jobRef) error {
		if task < 0 || attempt < 0 {
			return Usagef("--task and --attempt count from 0")
		}
		params := client.GetProfileParams{Task: job.task}
		if cmd.Flags().Changed("task") {
			params.Task = new(int(task))
		}
		if cmd.Flags().Changed("attempt") {
			params.Attempt = new(int(attempt))
		}
		return a.showProfile(ctx, job, params)
	}))
	cmd.Flags().Int32Var(&task, "task", 0, "only the task of this `index`")
	cmd.Flags().Int32Var(&attempt, "attempt", 0, "the attempt of this `number`, and not the latest; the first is 0")
	return cmd
}

func (a *app) showProfile(ctx context.Context, job jobRef, params client.GetProfileParams) error {
	if !a.json {
		params.Points = new(view.PlotWidth)
	}
	whole, err := a.readProfile(ctx, job, params)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(whole)
	}
	// The attempts are read after the samples, so that no sample is above their peaks.
	attempts, err := a.chooseAttempts(ctx, job, params.Task, params.Attempt)
	if err != nil {
		return err
	}
	if len(attempts) == 0 && params.Attempt != nil {
		return fmt.Errorf("%s has had no attempt %d; candor tasks --attempts lists them", job.label(), *params.Attempt)
	}
	summary, err := a.poll(ctx, job, nil, 0)
	if err != nil {
		return err
	}
	return a.print(view.Profile(job.label(), whole, attempts, summary.Defaults))
}

func (a *app) readProfile(ctx context.Context, job jobRef, params client.GetProfileParams) (model.Profile, error) {
	whole := model.Profile{Series: []model.Series{}}
	for {
		page, err := client.Decode[model.Profile](a.api.GetProfile(ctx, job.project, job.location, job.id, &params))
		if err != nil {
			return whole, err
		}
		whole.Request = page.Request
		whole.Full = page.Full
		whole.Series = append(whole.Series, page.Series...)
		if page.NextPageToken == "" {
			return whole, nil
		}
		params.PageToken = &page.NextPageToken
	}
}

// chooseAttempts returns, for one task or for each, the attempt with a number or else the latest.
func (a *app) chooseAttempts(ctx context.Context, job jobRef, task, number *int) (map[int]client.Attempt, error) {
	byTask := map[int]client.Attempt{}
	params := &client.ListAttemptsParams{Task: task, PageSize: new(maxPage)}
	for {
		page, err := decodeTaskPage[client.AttemptPage](a.api.ListAttempts(ctx, job.project, job.location, job.id, params))
		if err != nil {
			return nil, err
		}
		for _, attempt := range page.Attempts {
			if number == nil || attempt.Attempt == *number {
				byTask[attempt.Task] = attempt
			}
		}
		if page.NextPageToken == "" {
			return byTask, nil
		}
		params.PageToken = &page.NextPageToken
	}
}
