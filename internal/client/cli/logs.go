package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

// restOfLine is how long an unfinished line is kept back for its end.
const restOfLine = time.Second

type logOptions struct {
	task                       *int
	follow, agent, prefix, raw bool
	asMessages                 bool // on standard error, as standard output has the job's id alone
}

func (a *app) logsCommand() *cobra.Command {
	var options logOptions
	var task int
	var cmd *cobra.Command
	cmd = a.jobCommand("logs JOB", "Print what a job's tasks wrote, from both streams and every attempt", func(ctx context.Context, job jobRef) error {
		if cmd.Flags().Changed("task") {
			options.task = &task
		}
		return a.printLogs(ctx, job, options)
	})
	cmd.Flags().IntVar(&task, "task", 0, "keep to the task of this `index`")
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "go on until the job finishes")
	cmd.Flags().BoolVar(&options.agent, "agent", false, "include the agent's record of each step")
	options.addFlags(cmd)
	return a.reading(cmd)
}

func (o *logOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.prefix, "prefix", false, "begin each line with [TASK], or [TASK.ATTEMPT] for a later attempt")
	cmd.Flags().BoolVar(&o.raw, "raw", false, "let colours and other control characters reach the terminal")
}

func (a *app) printLogs(ctx context.Context, job jobRef, options logOptions) error {
	look := func() (client.JobSummary, error) { return a.poll(ctx, job, nil, 0) }
	summary, err := look()
	if options.asMessages && err != nil {
		summary, err = persist(ctx, a, look)
	}
	if err != nil {
		return err
	}
	total := view.Total(summary.Tasks)
	if options.task != nil && (*options.task < 0 || *options.task >= total) {
		return Usagef("%s has no task %d; its tasks are 0 to %d", job.id, *options.task, total-1)
	}
	logs := &view.Logs{Interleaved: options.task == nil && total > 1, Prefix: options.prefix}
	var tamer *view.Tamer // a pipe or a file gets the exact bytes
	to := a.screen.stdout
	if options.asMessages {
		to = a.screen.stderr
	}
	if !options.raw && isTerminal(to) {
		tamer = &view.Tamer{}
	}
	params := &client.ReadLogsParams{Task: options.task, Agent: optional(options.agent)}
	for {
		switch {
		case options.follow && logs.Holding():
			params.Wait = seconds(restOfLine)
		case options.follow:
			params.Wait = seconds(longPoll)
		}
		page, err := persist(ctx, a, func() (client.LogPage, error) {
			return client.Decode[client.LogPage](a.api.ReadLogs(ctx, job.project, job.location, job.id, params))
		})
		last := err != nil || page.Done || (!options.follow && !page.More)
		if err := a.printLogPage(to, logs, tamer, page.Entries, last); err != nil {
			return err
		}
		if last {
			return err
		}
		params.Cursor = optional(page.Cursor)
	}
}

func (a *app) printLogPage(to io.Writer, logs *view.Logs, tamer *view.Tamer, entries []client.LogEntry, last bool) error {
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
	if tamer != nil {
		out = tamer.Add(out, last)
	}
	return a.screen.writeTo(to, out)
}
