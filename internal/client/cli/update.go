package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
	"github.com/candor-batch/candor/openapi/client"
)

// updateFlags are the flags of the command update.
type updateFlags struct {
	limit, queue                string
	priority, nice, parallelism int
}

func (a *app) updateCommand() *cobra.Command {
	var f updateFlags
	var request client.JobUpdate
	cmd := a.jobCommand("update JOB...", "Change the time limit, priority or queue of jobs that have not ended", func(ctx context.Context, job jobRef) error {
		if err := needWhole("update", job); err != nil {
			return err
		}
		return a.sayDone(job.label() + " is updated")(a.api.UpdateJob(ctx, job.project, job.location, job.id, request))
	})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		request, err = f.request(cmd.Flags().Changed)
		return err
	}
	flags := cmd.Flags()
	flags.StringVar(&f.limit, "max-run-duration", "", "the time limit, also of tasks that run: a `duration` such as 2h, a change such as +30m or -30m, or 0 for none")
	flags.IntVar(&f.priority, "priority", 0, "the priority `N`, from 0 to 99")
	flags.StringVar(&f.queue, "queue", "", "the `queue` in which it waits")
	flags.IntVar(&f.nice, "nice", 0, "among the jobs of one priority, a larger `N` goes later")
	flags.IntVar(&f.parallelism, "parallelism", 0, "run at most `N` tasks at once")
	return cmd
}

func (f *updateFlags) request(isGiven func(flag string) bool) (request client.JobUpdate, err error) {
	if isGiven("max-run-duration") {
		request.MaxRunDuration, request.ExtendBy, err = parseLimitChange(f.limit)
	}
	if isGiven("priority") {
		request.Priority = &f.priority
	}
	if isGiven("nice") {
		request.Nice = &f.nice
	}
	if isGiven("parallelism") {
		request.Parallelism = &f.parallelism
	}
	request.Queue = f.queue
	namesNumber := request.Priority != nil || request.Nice != nil || request.Parallelism != nil
	switch {
	case isGiven("queue") && f.queue == "":
		err = Usagef("--queue needs a name; `candor queues` lists them")
	case !namesNumber && !isGiven("queue") && !isGiven("max-run-duration"):
		err = Usagef("say what to change, with --max-run-duration, --priority, --queue, --nice or --parallelism")
	}
	return request, err
}

// parseLimitChange reads a new time limit, or with a sign what to add to the present one.
func parseLimitChange(text string) (limit, extension string, err error) {
	hasSign := strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-")
	unsigned := text
	if hasSign {
		unsigned = text[1:]
	}
	length, err := (&syntax.Node{Kind: syntax.Scalar, Text: unsigned}).AsDuration()
	switch {
	case err != nil:
		return "", "", Usagef("--max-run-duration: %w", err)
	case !hasSign:
		return model.Duration(length).String(), "", nil
	case text[0] == '-':
		length = -length
	}
	return "", model.Duration(length).String(), nil
}

func (a *app) signalCommand() *cobra.Command {
	var task int
	var target string
	var cmd *cobra.Command
	cmd = a.command("signal JOB SIGNAL", "Send a signal, such as USR1, to a job's running tasks", func(ctx context.Context, args []string) error {
		signal, err := model.ParseSignal(args[1])
		if err != nil {
			return Usagef("%w", err)
		}
		job, err := a.findJob(ctx, args[0])
		if err != nil {
			return err
		}
		job, err = job.withTaskFlag(cmd, task)
		if err != nil {
			return err
		}
		request := client.SignalRequest{Signal: string(signal), Target: client.SignalTarget(strings.ToUpper(target))}
		if job.task != nil {
			request.Tasks = strconv.Itoa(*job.task)
		}
		done := job.label() + " is sent " + model.Delivery{Signal: signal}.String()
		return a.sayDone(done)(a.api.SignalJob(ctx, job.project, job.location, job.id, request))
	})
	cmd.ValidArgsFunction = a.completeJobs
	cmd.Flags().IntVar(&task, "task", 0, "signal only the task of this `index`")
	cmd.Flags().StringVar(&target, "target", "", "the `processes` that get it: script, steps or all (default: those that handle it, or all if none does)")
	return cmd
}
