package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/jobflags"
	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) submitCommand() *cobra.Command {
	options := runOptions{logs: logOptions{follow: true, toStderr: true}}
	var wait bool
	cmd := a.submissionCommand("submit", &options, func(ctx context.Context, source *draft) error {
		switch {
		case a.junitFile != "" && !wait:
			return Usagef("--junit needs --wait")
		case options.fetch.dir != "" && !wait:
			return Usagef("--fetch needs --wait")
		case options.fetch.overwrite && options.fetch.dir == "":
			return Usagef("--overwrite needs --fetch")
		}
		if err := a.connect(); err != nil {
			return err
		}
		var interrupts chan os.Signal
		if wait {
			// Signals are caught before the job exists, so that none can leave it running.
			interrupts = catchInterrupts()
			defer signal.Stop(interrupts)
		}
		job, err := a.submit(ctx, source, options, interrupts)
		if err != nil {
			return err
		}
		if err := a.print(view.Escape(job.id) + "\n"); err != nil {
			return err
		}
		if !wait {
			return nil
		}
		return a.followToEnd(ctx, &job, options, interrupts)
	})
	cmd.Short = "Submit a command or a job file (- for standard input), and print the job's id"
	cmd.Long = cmd.Short + ".\nThe command gets its arguments exactly as they are; no shell reads them again. Beside a file, flags replace its values."
	cmd.Example = "  candor submit --name train --gpus 1 --upload . --output 'results/**' -- python train.py --lr 0.01\n" +
		"  candor submit --cpus 4 --memory 8G --time 2h --dry-run -- ./align > job.yaml\n" +
		"  candor submit job.yaml --wait"
	cmd.Flags().BoolVar(&wait, "wait", false, "show the job's logs until it ends, and exit 0 only if it succeeds; a signal cancels it")
	cmd.Flags().BoolVar(&options.noLogs, "no-logs", false, "with --wait, show progress only")
	addFetchFlags(cmd, &options.fetch, "", "with --wait, fetch the job's outputs into this `folder`")
	return cmd
}

// submissionCommand returns a command that makes a job of its arguments and flags. It hands the job to
// send, or with --dry-run prints it.
func (a *app) submissionCommand(name string, options *runOptions, send func(context.Context, *draft) error) *cobra.Command {
	cmd := &cobra.Command{Use: name + " [flags] (FILE | -- COMMAND [ARG]...)"}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		_, _, err := fileOrCommand(cmd, args, options.job)
		return err
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job, err := a.readDraft(cmd, args, options.job)
		if err != nil {
			return err
		}
		if options.dryRun {
			return a.printDraft(cmd.Context(), job)
		}
		return send(cmd.Context(), job)
	}
	cmd.SetFlagErrorFunc(explainForgottenDashes)

	flags := cmd.Flags()
	options.job = jobflags.Add(flags)
	flags.BoolVar(&options.dryRun, "dry-run", false, "print the job file that the command line stands for, and send nothing")
	flags.StringVar(&options.name, "name", "", "the job's id (default: one is made up)")
	flags.StringVar(&options.request, "request-id", "", "any `text`: a second submission with the same finds the first job, and makes none")
	options.logs.addFlags(cmd)
	a.addReportFlag(cmd)
	a.completeJobFlags(cmd)
	return cmd
}

func addFetchFlags(cmd *cobra.Command, options *fetchOptions, folder, usage string) {
	cmd.Flags().StringVar(&options.dir, "fetch", folder, usage)
	cmd.Flags().BoolVar(&options.overwrite, "overwrite", false, "let a fetched output replace a local file that differs")
	cobra.CheckErr(cmd.MarkFlagDirname("fetch"))
}

// submitted is a job that this command has made.
type submitted struct {
	jobRef
	hasUnfetchedOutputs bool
	unsent              string // as in draft
}

// submit sends the job's folder, if it has one, and then the job. A signal stops only the upload.
func (a *app) submit(ctx context.Context, job *draft, options runOptions, interrupts <-chan os.Signal) (submitted, error) {
	if job.upload != "" {
		err := untilInterrupted(ctx, interrupts, func(ctx context.Context) error {
			url, err := a.uploadFolder(ctx, job.upload)
			if err != nil {
				return err
			}
			return job.useUpload(url)
		})
		if err != nil {
			return submitted{}, err
		}
	}
	created, err := a.createJob(ctx, job.Bytes(), options)
	if err != nil {
		return submitted{}, job.reword(err)
	}
	for _, warning := range created.warnings() {
		a.screen.say(view.Escape(warning))
	}
	ref, err := parseJobName(created.Name)
	return submitted{jobRef: ref, hasUnfetchedOutputs: len(created.Candor.Outputs) > 0, unsent: job.unsent}, err
}

// createdJob is the part of a new job that the command needs.
type createdJob struct {
	Name   string
	Candor struct{ Outputs []string }
	Status struct {
		StatusEvents []struct{ Description string }
	}
}

// warnings lists the server's notes on what it has changed in the job.
func (j *createdJob) warnings() []string {
	var notes []string
	for _, event := range j.Status.StatusEvents {
		if strings.HasPrefix(event.Description, model.PriorityLowered) {
			notes = append(notes, event.Description)
		}
	}
	return notes
}

func (a *app) createJob(ctx context.Context, spec []byte, options runOptions) (createdJob, error) {
	params := &client.CreateJobParams{JobID: optional(options.name), RequestID: new(requestID(options.request))}
	create := func() (createdJob, error) {
		if err := a.findProject(ctx); err != nil {
			return createdJob{}, err
		}
		return client.Decode[createdJob](a.api.CreateJobWithBody(ctx, a.project, a.location, params, fileContentType, bytes.NewReader(spec)))
	}
	job, err := create()
	if isTransient(err) {
		// The job may have been stored, but the request id makes it safe to ask again.
		job, err = retryUntilAnswered(ctx, a, create)
		if unreachable(err) {
			err = fmt.Errorf("%w\nThe job may have been stored: look at `candor jobs` before you submit it again.", err) //nolint:staticcheck // it ends in a sentence of advice
		}
	}
	return job, err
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
