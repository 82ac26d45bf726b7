package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/shared/hangup"
	"github.com/candor-batch/candor/openapi/client"
)

type runOptions struct {
	name, request   string
	noLogs, private bool
	logs            logOptions
	buckets         []string
}

func (a *app) runCommand() *cobra.Command {
	options := runOptions{logs: logOptions{follow: true}}
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a job file and print its logs; no server is needed",
		Long: "Run a job file, print its logs, and exit 0 only if it succeeds. Ctrl-C cancels the job.\n\n" +
			"Without --url, CANDOR_URL or a login, the job runs on a private server that is removed afterwards.",
		Args: checkArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return a.run(cmd.Context(), args[0], options) },
	}
	a.addSubmissionFlags(cmd, &options)
	cmd.Flags().StringArrayVar(&options.buckets, "bucket", nil, "map a bucket to a folder on the private server, as `NAME=DIR`")
	return cmd
}

func (a *app) run(ctx context.Context, path string, options runOptions) error {
	spec, err := a.readFile(path)
	if err != nil {
		return err
	}
	if err := a.readSettings(); err != nil {
		return err
	}
	options.private = a.url == ""
	if !options.private && len(options.buckets) > 0 {
		return Usagef("--bucket is for the private server; on %s, the server and its nodes map the buckets", a.url)
	}

	interrupts := catchInterrupts()
	defer signal.Stop(interrupts)
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)

	if options.private {
		own, startErr := startPrivateServer(options.buckets, interrupts, abandon)
		if startErr != nil {
			return startErr
		}
		defer func() {
			for _, bucket := range own.bucketsWithFiles() {
				a.screen.say(view.Escape(fmt.Sprintf("candor: gs://%s is removed with the private server; to keep its files, add --bucket %[1]s=DIR", bucket)))
			}
			if stopErr := own.stop(); stopErr != nil {
				a.screen.say("candor: " + view.Escape(stopErr.Error())) // the exit code stays the job's
			}
		}()
		a.dataDir = string(own.folder)
		a.token = "" // The private server's token is in its folder.
	}
	if err := a.connect(); err != nil {
		return err
	}
	job, err := a.submit(ctx, spec, options)
	if err != nil {
		return inFile(path, err)
	}
	return a.followToEnd(ctx, job, options, interrupts, abandon)
}

func catchInterrupts() chan os.Signal {
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, hangup.StopSignals()...)
	// Catching SIGPIPE turns a closed pipe, as in `| head`, into a write error. The signal would skip the clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return interrupts
}

// followToEnd shows a job until it has ended, and cancels it if the user interrupts
// the command or closes its output.
func (a *app) followToEnd(ctx context.Context, job jobRef, options runOptions, interrupts <-chan os.Signal, abandon context.CancelCauseFunc) error {
	go a.cancelOnSignal(ctx, interrupts, job, abandon)
	end, err := a.showLogsAndProgress(ctx, job, options)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, syscall.EPIPE):
		return errors.Join(errors.New("the output was closed, so the job is cancelled"), a.cancel(ctx, job))
	case err != nil:
		return err
	}
	return a.conclude(ctx, job, end)
}

// showLogsAndProgress returns once the job has ended and all of its logs are printed.
func (a *app) showLogsAndProgress(ctx context.Context, job jobRef, options runOptions) (end client.JobSummary, err error) {
	w := &watcher{app: a, job: job, reached: true}
	if options.private {
		w.giveUp = a.giveUpIfHopeless
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if options.noLogs {
			return nil
		}
		err := a.printLogs(ctx, job, options.logs)
		if refusedAs(err, "NOT_FOUND") {
			return errDeleted(job)
		}
		return err
	})
	group.Go(func() (err error) {
		end, err = w.watch(ctx)
		return err
	})
	err = group.Wait()
	return end, err
}

// giveUpIfHopeless returns an error if a job has a blocker that only an operator
// could clear. A private server has no operator, so the job would wait for ever.
func (a *app) giveUpIfHopeless(why client.Explanation) error {
	if !slices.ContainsFunc(why.Blockers, func(b client.Blocker) bool { return !b.WaitingHelps }) {
		return nil
	}
	a.screen.setStatus(nil)
	a.sayWhy(why)
	return errors.New("this machine cannot start the job; change the job, or set CANDOR_URL to a cluster that can")
}

// cancelOnSignal cancels the job at the first signal, and stops waiting at the second.
func (a *app) cancelOnSignal(ctx context.Context, interrupts <-chan os.Signal, job jobRef, abandon context.CancelCauseFunc) {
	interrupted := func() bool {
		select {
		case <-interrupts:
			return true
		case <-ctx.Done():
			return false
		}
	}
	if !interrupted() {
		return
	}
	a.screen.say("Cancelling " + job.id + ". Press Ctrl-C again to leave without waiting.")
	go func() {
		_, err := retryUntilAnswered(ctx, a, func() (any, error) { return nil, a.cancel(ctx, job) })
		// FAILED_PRECONDITION means that the job has just finished by itself.
		if err != nil && !refusedAs(err, "FAILED_PRECONDITION") {
			abandon(err)
		}
	}()
	if interrupted() {
		abandon(errInterrupted)
	}
}
