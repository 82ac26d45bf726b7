package cli

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) holdCommand() *cobra.Command {
	return a.changeCommand("hold JOB...", "Start no more of a job's tasks until it is released", "held", (*client.Client).HoldJob)
}

func (a *app) releaseCommand() *cobra.Command {
	return a.changeCommand("release JOB...", "Let held jobs start tasks again", "released", (*client.Client).ReleaseJob)
}

func (a *app) retryCommand() *cobra.Command {
	return a.changeCommand("retry JOB...", "Run the failed tasks of finished jobs again", "to run again", (*client.Client).RetryJob)
}

type jobChange func(c *client.Client, ctx context.Context, project, location, id string, edits ...client.RequestEditorFn) (*http.Response, error)

func (a *app) changeCommand(use, short, done string, change jobChange) *cobra.Command {
	return a.jobCommand(use, short, func(ctx context.Context, job jobRef) error {
		if err := needWhole(strings.Fields(use)[0], job); err != nil {
			return err
		}
		return a.sayDone(job.label() + " is " + done)(change(a.api, ctx, job.project, job.location, job.id))
	})
}

// needWhole refuses one element of an array for a command that would change all of them.
func needWhole(command string, job jobRef) error {
	if job.task == nil {
		return nil
	}
	return Usagef("%s is one element, and %s acts only on a whole job; for that, run: candor %[2]s %d", job.element, command, job.number)
}

func (a *app) cancelCommand() *cobra.Command {
	return a.stopCommand("cancel JOB...", "Stop jobs, or single elements of arrays, and keep their records", a.cancel)
}

func (a *app) deleteCommand() *cobra.Command {
	return a.stopCommand("delete JOB...", "Stop jobs and remove them with their logs", func(ctx context.Context, job jobRef) error {
		if err := needWhole("delete", job); err != nil {
			return err
		}
		_, err := client.Decode[client.Operation](a.api.DeleteJob(ctx, job.project, job.location, job.id, &client.DeleteJobParams{}))
		return err
	})
}

func (a *app) cancel(ctx context.Context, job jobRef) error {
	if job.task != nil {
		request := client.CancelTasksRequest{Tasks: strconv.Itoa(*job.task)}
		_, err := client.Decode[client.JobSummary](a.api.CancelTasks(ctx, job.project, job.location, job.id, request))
		return err
	}
	_, err := client.Decode[client.Operation](a.api.CancelJob(ctx, job.project, job.location, job.id, client.CancelJobRequest{}))
	return err
}

// stopCommand returns a command that stops jobs. It asks all of them to stop before
// it waits for any, so that none starts on the resources that another has freed.
func (a *app) stopCommand(use, short string, stop func(context.Context, jobRef) error) *cobra.Command {
	var noWait bool
	var stopping []jobRef
	cmd := a.jobCommand(use, short, func(ctx context.Context, job jobRef) error {
		err := stop(ctx, job)
		if err == nil {
			stopping = append(stopping, job)
		}
		return err
	})
	askAll := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := askAll(cmd, args)
		deadline := time.Now()
		if !noWait {
			deadline = deadline.Add(longPoll)
		}
		for _, job := range stopping {
			state := a.awaitStop(cmd.Context(), job, deadline)
			if !noWait && strings.HasSuffix(state, "_IN_PROGRESS") {
				state += "; its tasks may still be within their grace period, which `candor why` shows"
			}
			a.screen.say(view.Escape(job.label() + ": " + state))
		}
		return err
	}
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "do not wait, as otherwise for up to 30s, until the tasks have ended")
	return cmd
}

// awaitStop waits until a job has stopped or the deadline has passed, and returns its state in words.
func (a *app) awaitStop(ctx context.Context, job jobRef, deadline time.Time) string {
	if job.task != nil {
		return a.awaitElementStop(ctx, job, deadline)
	}
	summary, err := a.poll(ctx, job, nil, max(time.Until(deadline), 0).Truncate(time.Millisecond))
	switch {
	case refusedAs(err, "NOT_FOUND"):
		return "deleted"
	case err != nil:
		return "told to stop"
	}
	return string(summary.State)
}
