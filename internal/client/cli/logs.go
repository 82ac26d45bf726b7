package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/terminal"
	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/logtext"
	"github.com/candor-batch/candor/openapi/client"
)

// partialLineTimeout is how long an unfinished line is kept back to wait for its end.
const partialLineTimeout = time.Second

type logOptions struct {
	attempt, runnable          *int
	follow, agent, prefix, raw bool
	toStderr                   bool // set by submit --wait, whose standard output holds only the job's id
}

func (a *app) logsCommand() *cobra.Command {
	var options logOptions
	var task int
	var attempt, runnable int32
	var cmd *cobra.Command
	cmd = a.jobCommand("logs JOB", "Print what a job's tasks wrote, from both streams and every attempt", func(ctx context.Context, job jobRef) error {
		job, err := job.withTaskFlag(cmd, task)
		if err != nil {
			return err
		}
		if attempt < 0 || runnable < 0 {
			return Usagef("--attempt and --runnable count from 0")
		}
		if cmd.Flags().Changed("attempt") {
			options.attempt = new(int(attempt))
		}
		if cmd.Flags().Changed("runnable") {
			options.runnable = new(int(runnable))
		}
		return a.printLogs(ctx, job, options)
	})
	cmd.Flags().IntVar(&task, "task", 0, "keep to the task of this `index`")
	cmd.Flags().Int32Var(&attempt, "attempt", 0, "keep to the attempt of this `number`; the first is 0")
	cmd.Flags().Int32Var(&runnable, "runnable", 0, "keep to the runnable of this `index`; the first is 0")
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "go on until the job finishes")
	cmd.Flags().BoolVar(&options.agent, "agent", false, "include the agent's record of each step")
	options.addFlags(cmd)
	return a.withJSONFlag(cmd)
}

func (o *logOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.prefix, "prefix", false, "begin each line with [TASK], or [TASK.ATTEMPT] for a later attempt")
	cmd.Flags().BoolVar(&o.raw, "raw", false, "let colours and other control characters reach the terminal")
}

func (a *app) printLogs(ctx context.Context, job jobRef, options logOptions) error {
	getJob := func() (client.JobSummary, error) { return a.poll(ctx, job, nil, 0) }
	summary, err := getJob()
	if options.toStderr && err != nil {
		summary, err = retryUntilAnswered(ctx, a, getJob)
	}
	if err != nil {
		return err
	}
	total := view.Total(summary.Tasks)
	if job.task != nil && (*job.task < 0 || *job.task >= total) {
		return Usagef("%s has no task %d; its tasks are 0 to %d", job.label(), *job.task, total-1)
	}
	logs := &logtext.Merger{Interleaved: job.task == nil && total > 1, Prefix: options.prefix}
	to := a.screen.stdout
	if options.toStderr {
		to = a.screen.stderr
	}
	var escaper *view.StreamEscaper // It stays nil for a pipe or a file, which gets the exact bytes.
	if !options.raw && terminal.Is(to) {
		escaper = &view.StreamEscaper{}
	}
	params := &client.ReadLogsParams{Task: job.task, Attempt: options.attempt, Runnable: options.runnable, Agent: optional(options.agent)}
	for {
		switch {
		case options.follow && logs.Holding():
			params.Wait = seconds(partialLineTimeout)
		case options.follow:
			params.Wait = seconds(longPoll)
		}
		page, readErr := retryUntilAnswered(ctx, a, func() (model.LogPage, error) {
			return client.Decode[model.LogPage](a.api.ReadLogs(ctx, job.project, job.location, job.id, params))
		})
		caughtUp := !options.follow && !page.More
		last := readErr != nil || page.Done || caughtUp
		if err := a.printLogPage(to, logs, escaper, page.Entries, last); err != nil {
			return err
		}
		if last {
			return readErr
		}
		params.Cursor = optional(page.Cursor)
	}
}

func (a *app) printLogPage(to io.Writer, logs *logtext.Merger, escaper *view.StreamEscaper, entries []model.LogEntry, last bool) error {
	if a.json {
		var lines bytes.Buffer
		for _, entry := range entries {
			if err := json.NewEncoder(&lines).Encode(entry); err != nil {
				return err
			}
		}
		return a.screen.write(lines.Bytes())
	}
	out := logs.Add(entries)
	if last || len(entries) == 0 {
		out = append(out, logs.Flush()...)
	}
	if escaper != nil {
		out = escaper.Add(out, last)
	}
	return a.screen.writeTo(to, out)
}
