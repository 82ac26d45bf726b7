package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) profileCommand() *cobra.Command {
	var task int
	var cmd *cobra.Command
	cmd = a.withJSONFlag(a.jobCommand("profile JOB", "Plot what a job's tasks have used, beside what they asked for", func(ctx context.Context, job jobRef) error {
		params := &client.GetProfileParams{}
		if cmd.Flags().Changed("task") {
			params.Task = &task
		}
		if !a.json {
			params.Points = new(view.PlotWidth)
		}
		whole := model.Profile{Series: []model.Series{}}
		for {
			page, err := client.Decode[model.Profile](a.api.GetProfile(ctx, job.project, job.location, job.id, params))
			if err != nil {
				return err
			}
			whole.Request = page.Request
			whole.Full = page.Full
			whole.Series = append(whole.Series, page.Series...)
			if page.NextPageToken == "" {
				break
			}
			params.PageToken = &page.NextPageToken
		}
		if a.json {
			return a.printJSON(whole)
		}
		return a.print(view.Profile(job.id, whole))
	}))
	cmd.Flags().IntVar(&task, "task", 0, "only this task")
	return cmd
}
