package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) submitCommand() *cobra.Command {
	options := runOptions{logs: logOptions{follow: true, toStderr: true}}
	var wait bool
	cmd := a.command("submit FILE", "Submit a job file (- for standard input) and print the job's id", func(ctx context.Context, args []string) error {
		if a.junitFile != "" && !wait {
			return Usagef("--junit needs --wait")
		}
		spec, err := a.readFile(args[0])
		if err != nil {
			return err
		}
		var interrupts chan os.Signal
		if wait {
			// Signals are caught before the job exists, so that none can leave it running.
			interrupts = catchInterrupts()
			defer signal.Stop(interrupts)
		}
		job, err := a.submit(ctx, spec, options)
		if err != nil {
			return inFile(args[0], err)
		}
		if err := a.print(view.Escape(job.id) + "\n"); err != nil {
			return err
		}
		if !wait {
			return nil
		}
		ctx, abandon := context.WithCancelCause(ctx)
		defer abandon(nil)
		return a.followToEnd(ctx, job, options, interrupts, abandon)
	})
	cmd.ValidArgsFunction = nil
	a.addSubmissionFlags(cmd, &options)
	cmd.Flags().BoolVar(&wait, "wait", false, "show the job's logs until it ends, and exit 0 only if it succeeds; a signal cancels it")
	cmd.Flags().BoolVar(&options.noLogs, "no-logs", false, "with --wait, show progress only")
	return cmd
}

func (a *app) addSubmissionFlags(cmd *cobra.Command, options *runOptions) {
	cmd.Flags().StringVar(&options.name, "name", "", "the job's id (default: one is made up)")
	cmd.Flags().StringVar(&options.request, "request-id", "", "any `text`: a second submission with the same finds the first job, and makes none")
	options.logs.addFlags(cmd)
	a.addReportFlag(cmd)
}

func (a *app) submit(ctx context.Context, spec []byte, options runOptions) (jobRef, error) {
	type created struct{ Name string }
	params := &client.CreateJobParams{JobID: optional(options.name), RequestID: new(requestID(options.request))}
	create := func() (created, error) {
		if err := a.findProject(ctx); err != nil {
			return created{}, err
		}
		return client.Decode[created](a.api.CreateJobWithBody(ctx, a.project, a.location, params, fileContentType, bytes.NewReader(spec)))
	}
	job, err := create()
	if isTransient(err) {
		// The job may have been stored, but the request id makes it safe to ask again.
		job, err = retryUntilAnswered(ctx, a, create)
		if unreachable(err) {
			err = fmt.Errorf("%w\nThe job may have been stored: look at `candor jobs` before you submit it again.", err) //nolint:staticcheck // it ends in a sentence of advice
		}
	}
	if err != nil {
		return jobRef{}, err
	}
	return parseJobName(job.Name)
}

// requestID turns the value of --request-id into the UUID that the API requires.
// The same text always gives the same UUID, and no text gives a random one.
func requestID(text string) string {
	if text == "" {
		return uuid.NewString()
	}
	if id, err := uuid.Parse(text); err == nil {
		return id.String()
	}
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(text)).String()
}
