package cli

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) describeCommand() *cobra.Command {
	cmd := a.jobCommand("describe JOB", "Print a job with its defaults and events, as YAML that submit accepts", a.describe)
	cmd.Long = cmd.Short + ".\n\nFor one element of an array, such as 77_30, it prints that task with its events."
	return a.withJSONFlag(cmd)
}

func (a *app) describe(ctx context.Context, job jobRef) error {
	document, err := client.Decode[json.RawMessage](a.getJobOrTask(ctx, job))
	if err != nil {
		return err
	}
	if err := a.printRaw(document); err != nil || a.json {
		return err
	}
	attempts, err := a.attemptsOf(ctx, job, view.MaxLogPointers+1)
	if err != nil {
		return err
	}
	notes := view.LogPointers(job.spell(), job.task != nil, attempts)
	if job.task == nil {
		summary, err := a.poll(ctx, job, nil, 0)
		if err != nil {
			return err
		}
		notes = append(view.DefaultAmounts(summary.Defaults), notes...)
	}
	if len(attempts) > 0 && hasOutputs(document) {
		notes = append(notes, "To download the outputs of the tasks that have ended: candor fetch "+job.spell())
	}
	return a.print(view.Comments(notes))
}

func hasOutputs(document json.RawMessage) bool {
	var job struct{ Candor struct{ Outputs []string } }
	return json.Unmarshal(document, &job) == nil && len(job.Candor.Outputs) > 0
}

func (a *app) getJobOrTask(ctx context.Context, job jobRef) (*http.Response, error) {
	if job.task != nil {
		return a.api.GetTask(ctx, job.project, job.location, job.id, taskGroup, *job.task)
	}
	return a.api.GetJob(ctx, job.project, job.location, job.id)
}
