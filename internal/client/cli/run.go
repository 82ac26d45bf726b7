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

	"github.com/candor-batch/candor/internal/client/jobflags"
	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/shared/hangup"
	"github.com/candor-batch/candor/openapi/client"
)

type runOptions struct {
	job             *jobflags.Flags
	name, request   string
	dryRun          bool
	noLogs, private bool
	logs            logOptions
	fetch           fetchOptions // Nothing is fetched if it has no folder.
	buckets         []string
}

func (a *app) runCommand() *cobra.Command {
	options := runOptions{logs: logOptions{follow: true}}
	cmd := a.submissionCommand("run", &options, func(ctx context.Context, job *draft) error { return a.run(ctx, job, options) })
	cmd.Short = "Run a command or a job file, print its logs and fetch its outputs; no server is needed"
	cmd.Long = "Run a command or a job file, print its logs, fetch its outputs, and exit 0 only if it succeeds. Ctrl-C cancels the job.\n" +
		"The command gets its arguments exactly as they are; no shell reads them again. Beside a file, flags replace its values.\n\n" +
		"Without --url, CANDOR_URL or a login, the job runs on a private server that is removed afterwards."
	cmd.Example = "  candor run --gpus 1 --upload . --output 'results/**' -- python train.py --lr 0.01\n" +
		"  candor run --image debian:12 --tasks 4 -- sh -c 'echo task $BATCH_TASK_INDEX'\n" +
		"  candor run job.yaml"
	cmd.Flags().StringArrayVar(&options.buckets, "bucket", nil, "map a bucket to a folder on the private server, as `NAME=DIR`")
	addFetchFlags(cmd, &options.fetch, ".", "fetch the job's outputs into this `folder`; '' leaves them on the server")
	return cmd
}

func (a *app) run(ctx context.Context, source *draft, options runOptions) error {
	if err := a.readSettings(); err != nil {
		return err
	}
	options.private = a.url == ""
	if !options.private && len(options.buckets) > 0 {
		return Usagef("--bucket is for the private server; on %s, the server and its nodes map the buckets", a.url)
	}
	options.fetch.isOnlyCopy = options.private

	interrupts := catchInterrupts()
	defer signal.Stop(interrupts)
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)

	var job submitted
	if options.private {
		own, err := startPrivateServer(options.buckets, interrupts, abandon)
		if err != nil {
			return err
		}
		defer func() { a.removePrivateServer(own, job.hasUnfetchedOutputs) }()
		a.dataDir = string(own.folder)
		a.token = "" // The private server's token is in its folder.
	}
	if err := a.connect(); err != nil {
		return err
	}
	job, err := a.submit(ctx, source, options, interrupts)
	if err != nil {
		return err
	}
	return a.followToEnd(ctx, &job, options, interrupts)
}

// removePrivateServer only reports its errors, so that the exit code stays the job's.
func (a *app) removePrivateServer(own *privateServer, keepsOutputs bool) {
	say := func(format string, args ...any) { a.screen.say(view.Escape("candor: " + fmt.Sprintf(format, args...))) }
	for _, bucket := range own.bucketsWithFiles() {
		say("gs://%s is removed with the private server; to keep its files, add --bucket %[1]s=DIR", bucket)
	}
	if err := own.halt(); err != nil {
		say("%v", err)
		return
	}
	if keepsOutputs {
		kept, err := own.moveOutputsOut(a.project)
		if err != nil {
			say("the private server's folder %s stays, since it holds the job's outputs: %v", own.folder, err)
			return
		}
		if kept != "" {
			say("the outputs that were not fetched are in %s", kept)
		}
	}
	if err := own.remove(); err != nil {
		say("%v", err)
	}
}

func catchInterrupts() chan os.Signal {
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, hangup.StopSignals()...)
	// Catching SIGPIPE turns a closed pipe, as in `| head`, into a write error. The signal would skip the clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return interrupts
}

// untilInterrupted runs a step whose context ends at a signal. Later signals are left for the caller.
func untilInterrupted(ctx context.Context, interrupts <-chan os.Signal, step func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- step(ctx) }()
	select {
	case err := <-done:
		return err
	case <-interrupts:
		cancel()
		<-done
		return errInterrupted
	}
}

// followToEnd shows a job until it has ended, and then fetches its outputs, whatever its state.
func (a *app) followToEnd(ctx context.Context, job *submitted, options runOptions, interrupts <-chan os.Signal) error {
	end, err := a.showUntilEnd(ctx, job.jobRef, options, interrupts)
	if err != nil {
		return err
	}
	var fetchErr error
	if job.hasUnfetchedOutputs && options.fetch.dir != "" {
		fetchErr = untilInterrupted(ctx, interrupts, func(ctx context.Context) error { return a.fetchOutputs(ctx, job.jobRef, options.fetch) })
		job.hasUnfetchedOutputs = fetchErr != nil && !errors.Is(fetchErr, errSetAside)
		if job.hasUnfetchedOutputs && !options.private {
			fetchErr = fmt.Errorf("%w\nThe outputs are still on the server. To try again, run: candor fetch %s", fetchErr, job.id)
		}
	}
	jobErr := a.conclude(ctx, job.jobRef, end)
	if end.State == client.JobStateFailed && job.unsent != "" {
		a.screen.say(view.Escape(fmt.Sprintf("The local file %q was not sent with the job. If the command needs it, add: --upload .", job.unsent)))
	}
	return errors.Join(jobErr, fetchErr)
}

// showUntilEnd cancels the job if the user interrupts the command or closes its output.
func (a *app) showUntilEnd(ctx context.Context, job jobRef, options runOptions, interrupts <-chan os.Signal) (client.JobSummary, error) {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	go a.cancelOnSignal(ctx, interrupts, job, abandon)
	end, err := a.showLogsAndProgress(ctx, job, options)
	switch {
	case ctx.Err() != nil:
		return end, context.Cause(ctx)
	case errors.Is(err, syscall.EPIPE):
		return end, errors.Join(errors.New("the output was closed, so the job is cancelled"), a.cancel(ctx, job))
	}
	return end, err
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
