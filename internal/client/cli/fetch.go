package cli

import (
	"context"
	"fmt"
	"os/signal"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/candor-batch/candor/internal/client/fetch"
	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/hangup"
	"github.com/candor-batch/candor/openapi/client"
)

const (
	parallelDownloads = 8
	// maxBatchFiles is about how many files are listed before they are downloaded, which bounds the memory for a large array.
	maxBatchFiles = 20_000
	// manyFiles is where a fetch stops being a short command, which may put off collecting its garbage.
	manyFiles = 100
)

// errSetAside ends a fetch that has brought all outputs, but some of them to another folder, and has said so.
var errSetAside = fmt.Errorf("%w", errReported)

type fetchOptions struct {
	dir       string
	attempt   *int
	overwrite bool
	// isOnlyCopy says that the server is about to be removed.
	isOnlyCopy bool
}

func (a *app) fetchCommand() *cobra.Command {
	options := fetchOptions{dir: "."}
	var task int
	var attempt int32
	var cmd *cobra.Command
	cmd = a.command("fetch JOB [DIR]", "Download the files that a job's tasks have kept", func(ctx context.Context, args []string) error {
		if len(args) > 1 {
			options.dir = args[1]
		}
		if task < 0 || attempt < 0 {
			return Usagef("--task and --attempt count from 0")
		}
		if cmd.Flags().Changed("attempt") {
			options.attempt = new(int(attempt))
		}
		job, err := a.findJob(ctx, args[0])
		if err != nil {
			return err
		}
		job, err = job.withTaskFlag(cmd, task)
		if err != nil {
			return err
		}
		// A signal is caught so that the files under way are removed.
		ctx, stop := signal.NotifyContext(ctx, hangup.StopSignals()...)
		defer stop()
		err = a.fetchOutputs(ctx, job, options)
		if err != nil && ctx.Err() != nil {
			return errInterrupted
		}
		return err
	})
	cmd.Long = "Download a job's outputs into DIR, which is . by default. If the files of several tasks are fetched, each task's go into task-N/.\n\n" +
		"A file that is there already is skipped. A local file that differs is kept: the job's file then goes into a folder of its own, and the exit code is 1.\n\n" +
		"With --json it prints a line for each output, which says where the file is and what became of it."
	cmd.Args = checkFetchArgs
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveFilterDirs
		}
		return a.completeJobs(cmd, args, typed)
	}
	cmd.Flags().IntVar(&task, "task", 0, "fetch only the task of this `index`, straight into DIR")
	cmd.Flags().Int32Var(&attempt, "attempt", 0, "fetch the attempt of this `number` instead of the last; the first is 0")
	cmd.Flags().BoolVar(&options.overwrite, "overwrite", false, "replace local files that differ")
	return a.withJSONFlag(cmd)
}

// checkFetchArgs is checkArgs, but lets the folder be "." or "..".
func checkFetchArgs(cmd *cobra.Command, args []string) error {
	args = slices.Clone(args)
	if len(args) > 1 && args[1] != "" {
		args[1] += "/"
	}
	return checkArgs(cmd, args)
}

// fetchOutputs downloads a job's outputs and says what became of them. After any error but errSetAside, some are missing.
func (a *app) fetchOutputs(ctx context.Context, job jobRef, options fetchOptions) error {
	f := &fetcher{app: a, job: job, options: options, report: view.FetchReport{Job: job.label(), Dir: options.dir}}
	defer f.close()
	err := f.fetchAll(ctx)
	if err != nil && f.target == nil {
		return err
	}
	f.report.IsCutShort = err != nil
	if text := f.report.String(); text != "" {
		a.screen.say(text)
	}
	switch {
	case err != nil:
		return err
	case f.report.Failed > 0 || f.report.UnfinishedTasks > 0:
		return errReported
	case f.report.SetAside > 0:
		return errSetAside
	}
	return nil
}

// fetcher is one call of fetchOutputs.
type fetcher struct {
	*app
	job     jobRef
	options fetchOptions
	report  view.FetchReport

	target         *fetch.Target // It is opened once the job is known to exist.
	uid            string
	hasTaskFolders bool
	batch          []model.TaskOutput
	batches        int
	progress       *transfer
}

func (f *fetcher) close() {
	if f.target != nil {
		_ = f.target.Close() // Only a folder was open.
	}
}

func (f *fetcher) fetchAll(ctx context.Context) error {
	tasks := []*int{f.job.task}
	for peer := range f.job.peers {
		tasks = append(tasks, new(*f.job.task+1+peer))
	}
	for _, task := range tasks {
		if err := f.list(ctx, task); err != nil {
			return err
		}
	}
	return f.fetchBatch(ctx)
}

// list adds the outputs of a task, or of all, to the batch, and fetches that whenever it is full.
func (f *fetcher) list(ctx context.Context, task *int) error {
	params := &client.ListOutputsParams{Task: task, Attempt: f.options.attempt, PageSize: new(maxPage)}
	read := func() (model.OutputPage, error) {
		return client.Decode[model.OutputPage](f.api.ListOutputs(ctx, f.job.project, f.job.location, f.job.id, params))
	}
	for {
		page, err := read()
		if err != nil && (f.target != nil || isTransient(err)) {
			page, err = retryUntilAnswered(ctx, f.app, read)
		}
		if err != nil {
			return err
		}
		if err := f.addPage(page); err != nil {
			return err
		}
		if page.NextPageToken == "" {
			return nil
		}
		params.PageToken = &page.NextPageToken
		if len(f.batch) < maxBatchFiles {
			continue
		}
		if err := f.fetchBatch(ctx); err != nil {
			return err
		}
	}
}

func (f *fetcher) addPage(page model.OutputPage) error {
	if f.target == nil {
		target, err := fetch.Open(f.options.dir, fetch.Options{
			Source:    f.openOutput,
			Aside:     fetch.AsideFolder(f.job.id, page.UID),
			Overwrite: f.options.overwrite,
			Durable:   f.options.isOnlyCopy,
			Progress:  func(bytes int64) { f.progress.add(bytes) },
		})
		if err != nil {
			return fmt.Errorf("the outputs cannot be fetched: %w", err)
		}
		f.target = target
		f.uid = page.UID
		f.hasTaskFolders = f.job.peers > 0 || f.job.task == nil && page.TaskCount > 1
		f.report.Patterns = page.Patterns
	}
	if page.UID != f.uid {
		return errDeleted(f.job)
	}
	f.report.UnfinishedTasks += page.UnfinishedTasks
	f.batch = append(f.batch, page.Outputs...)
	if len(f.batch) > manyFiles {
		debug.SetGCPercent(100)
	}
	return nil
}

// fetchBatch downloads the files that have been listed. One that fails does not stop the others, unless they would fail alike.
func (f *fetcher) fetchBatch(ctx context.Context) error {
	f.startProgress()
	defer f.progress.end()
	fetched := make([]view.FetchedFile, len(f.batch))
	group, downloads := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	for i, output := range f.batch {
		if downloads.Err() != nil {
			break
		}
		group.Go(func() error {
			name := output.Path
			if f.hasTaskFolders {
				name = fmt.Sprintf("task-%d/%s", output.Task, output.Path)
			}
			result, err := f.target.Put(downloads, output, name)
			if err != nil && (downloads.Err() != nil || endsAllDownloads(err)) {
				return err
			}
			fetched[i] = view.FetchedFile{Wanted: name, Output: output, Result: result, Err: err}
			return nil
		})
	}
	err := group.Wait()
	if printErr := f.record(fetched); err == nil {
		err = printErr
	}
	f.batch = nil
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// record adds the files whose turn has come to the report, and prints them for --json.
func (f *fetcher) record(fetched []view.FetchedFile) error {
	var lines []byte
	for _, file := range fetched {
		if file.Wanted == "" {
			continue
		}
		f.report.Add(file)
		if f.json {
			lines = append(lines, f.report.JSONLine(file)...)
		}
	}
	if lines == nil {
		return nil
	}
	return f.screen.write(lines)
}

func (f *fetcher) startProgress() {
	var total int64
	for _, output := range f.batch {
		total += output.Size
	}
	f.batches++
	what := "Fetching"
	if f.batches > 1 || len(f.batch) >= maxBatchFiles {
		what = fmt.Sprint("Fetching part ", f.batches)
	}
	f.progress = f.startTransfer(what, total)
}

func endsAllDownloads(err error) bool {
	return unreachable(err) || isTransient(err) || refusedAs(err, "UNAUTHENTICATED")
}
