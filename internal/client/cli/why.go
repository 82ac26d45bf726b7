package cli

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) whyCommand() *cobra.Command {
	var all bool
	var task int
	var cmd *cobra.Command
	cmd = a.jobCommand("why JOB", "Say why a job waits or failed, and what to do about it", func(ctx context.Context, job jobRef) error {
		job, err := job.withTaskFlag(cmd, task)
		if err != nil {
			return err
		}
		showWhy := show(a, func(why client.Explanation, now time.Time) string {
			return renderWhy(why, screenFor(a.screen.stdout), all, now)
		})
		if job.task != nil {
			return showWhy(a.api.ExplainTask(ctx, job.project, job.location, job.id, *job.task))
		}
		return showWhy(a.api.ExplainJob(ctx, job.project, job.location, job.id))
	})
	cmd.Flags().IntVar(&task, "task", 0, "keep to the task of this `index`")
	addAllFlag(cmd, &all)
	return a.withJSONFlag(cmd)
}

func (a *app) checkCommand() *cobra.Command {
	var all bool
	cmd := a.command("check FILE", "Say whether a job file would be accepted and start now; submit nothing", func(ctx context.Context, args []string) error {
		spec, err := a.readFile(args[0])
		if err != nil {
			return err
		}
		startsNow := false
		err = show(a, func(check client.Check, now time.Time) string {
			startsNow = check.StartsNow
			screen := screenFor(a.screen.stdout)
			return view.Notes(check.Notes, screen.Width) + renderWhy(check.Explanation, screen, all, now)
		})(a.api.CheckJobWithBody(ctx, a.project, a.location, nil, fileContentType, bytes.NewReader(spec)))
		if err == nil && !startsNow {
			return errReported
		}
		return inFile(args[0], err)
	})
	cmd.Long = cmd.Short + ".\n\nIt exits 0 if the job would start now, 1 if it would wait, and 2 if it would be refused."
	cmd.ValidArgsFunction = nil
	addAllFlag(cmd, &all)
	return a.withJSONFlag(cmd)
}

func addAllFlag(cmd *cobra.Command, all *bool) {
	cmd.Flags().BoolVar(all, "all", false, "show every cause, failure and log line, with their codes and numbers")
}

func renderWhy(why client.Explanation, screen view.Screen, all bool, now time.Time) string {
	if all {
		return view.WhyInFull(why, now)
	}
	return view.Why(why, screen, now)
}

// screenFor returns the space that an explanation may fill on w. Output to a pipe is
// still read by someone, so it is kept as short, but its lines stay whole for grep.
func screenFor(w io.Writer) view.Screen {
	const pipeRows, leastRows = 40, 24
	width, height := terminalSize(w)
	if width == 0 {
		return view.Screen{Height: pipeRows}
	}
	return view.Screen{Width: width, Height: max(height, leastRows)}
}

// sayWhy explains on standard error, for the commands whose output is the job's.
func (a *app) sayWhy(why client.Explanation) {
	a.screen.say(view.Why(why, screenFor(a.screen.stderr), time.Now()))
}
