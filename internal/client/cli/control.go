package cli

import (
	"context"
	"errors"
	"fmt"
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
	var filter string
	var all bool
	cmd := a.stopCommand("cancel JOB...", "Stop jobs, or single elements of arrays, and keep their records", a.cancel)
	cmd.Example = "  candor cancel train\n  candor cancel --filter labels.workflow=nightly"
	cmd.Flags().StringVar(&filter, "filter", "", "instead of named jobs, cancel all that meet a `condition`, such as labels.workflow=nightly")
	cmd.Flags().BoolVarP(&all, "all", "A", false, "apply the filter in every project and location")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch hasFilter := cmd.Flags().Changed("filter"); {
		case hasFilter && len(args) > 0:
			return errors.New("give either jobs or --filter")
		case hasFilter:
			return nil
		case all:
			return errors.New("--all goes only with --filter")
		}
		return checkArgs(cmd, args)
	}
	cancelNamed := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return cancelNamed(cmd, args)
		}
		if err := a.connect(); err != nil {
			return err
		}
		if all {
			a.project, a.location = "-", "-"
		}
		return a.cancelMatching(cmd.Context(), filter, stopDeadline(cmd))
	}
	return cmd
}

// cancelMatching cancels the jobs that meet a condition, and waits for those that had started until a deadline.
func (a *app) cancelMatching(ctx context.Context, filter string, deadline time.Time) error {
	done, err := client.Decode[client.Cancellations](a.api.CancelJobs(ctx, a.project, a.location, client.CancelJobsRequest{Filter: filter}))
	if err != nil {
		return err
	}
	for _, name := range done.Stopping {
		if job, err := parseJobName(name); err == nil && time.Now().Before(deadline) {
			a.awaitStop(ctx, job, deadline)
		}
	}
	a.screen.say("cancelled " + countJobs(done.Cancelled))
	if done.Refused == 0 {
		return nil
	}
	lines := []string{"could not cancel " + countJobs(done.Refused) + ":"}
	for _, refusal := range done.Refusals {
		lines = append(lines, "  "+refusal.Reason)
	}
	if unnamed := done.Refused - len(done.Refusals); unnamed > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", unnamed))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// stopDeadline is until when a command from stopCommand waits for tasks to end.
func stopDeadline(cmd *cobra.Command) time.Time {
	if noWait, _ := cmd.Flags().GetBool("no-wait"); noWait { // stopCommand has defined the flag.
		return time.Now()
	}
	return time.Now().Add(longPoll)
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
		deadline := stopDeadline(cmd)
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

func countJobs(n int) string {
	if n == 1 {
		return "1 job"
	}
	return fmt.Sprint(n, " jobs")
}
