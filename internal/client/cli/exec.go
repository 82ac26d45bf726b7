package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/attach"
	"github.com/candor-batch/candor/internal/client/terminal"
	"github.com/candor-batch/candor/internal/shared/stream"
)

func (a *app) execCommand() *cobra.Command {
	var task int
	var cmd *cobra.Command
	cmd = a.command("exec JOB [-- COMMAND [ARG]...]", "Run a command, or a shell, inside a running task", func(ctx context.Context, args []string) error {
		job, err := a.findJob(ctx, args[0])
		if err != nil {
			return err
		}
		job, err = job.withTaskFlag(cmd, task)
		if err != nil {
			return err
		}
		return a.exec(ctx, job, args[1:])
	})
	cmd.Long = "Runs a command, or a shell, as a running task's user, in its folder, environment and limits, and exits with its code.\n" +
		"It has a terminal if you have one. Otherwise input, output and errors pass byte for byte."
	cmd.Example = "  candor exec train\n  candor exec train --task 3 -- nvidia-smi\n  candor exec train -- tar c results | tar x"
	cmd.Args = checkExecArgs
	cmd.ValidArgsFunction = a.completeJobs
	cmd.Flags().IntVar(&task, "task", 0, "enter the task of this `index` (default 0)")
	return cmd
}

// checkExecArgs lets a command without flags do without "--". One after the command's start would be lost.
func checkExecArgs(cmd *cobra.Command, args []string) error {
	dash := cmd.ArgsLenAtDash()
	switch {
	case len(args) == 0 || dash == 0:
		return errors.New("JOB is missing")
	case dash > 1:
		return fmt.Errorf("unexpected argument %q; put -- right before the command", args[1])
	}
	return checkArgs(cmd, args[:1])
}

func (a *app) exec(ctx context.Context, job jobRef, command []string) error {
	// The screen's streams would not do, since in a workflow they escape some lines.
	session := &execSession{stdin: a.stdin, stdout: os.Stdout, stderr: os.Stderr, say: a.screen.say}
	session.terminal = terminal.Find(session.stdin, session.stdout)
	request := &stream.Exec{}
	for _, arg := range command {
		request.Args = append(request.Args, []byte(arg))
	}
	if session.terminal != nil {
		request.Terminal = session.terminal.Describe()
	}
	conn, err := a.enterWhenStarted(ctx, job, stream.Request{Exec: request})
	if err != nil {
		return err
	}
	defer conn.Close()
	debug.SetGCPercent(100) // Unlike other commands, this one may run for days.
	return session.run(ctx, conn)
}

const (
	// taskStartTimeout is how long a task that nothing blocks may take to reach a node.
	taskStartTimeout = 10 * time.Second
	// quietWait is how long a command waits for a task without saying so.
	quietWait = 2 * time.Second
)

// enterWhenStarted opens a stream into a task. It waits for one that is about to start,
// as right after a submission, and otherwise says what the task waits for.
func (a *app) enterWhenStarted(ctx context.Context, job jobRef, request stream.Request) (*stream.Conn, error) {
	if job.task == nil {
		job.task = new(0)
	}
	if *job.task < 0 {
		return nil, Usagef("--task counts from 0, so it cannot be %d", *job.task)
	}
	notice := time.AfterFunc(quietWait, func() { a.screen.say("Waiting for the task to be set up.") })
	defer notice.Stop()
	deadline := time.Now().Add(taskStartTimeout)
	var seen *int64
	for {
		conn, refusal := attach.Open(ctx, a.api, job.jobName(), *job.task, request)
		if !errors.Is(refusal, attach.ErrNotStarted) {
			return conn, refusal
		}
		why, err := a.explain(ctx, job)
		if err == nil && len(why.Blockers) > 0 {
			return nil, fmt.Errorf("%w\n%s", refusal, why.Summary)
		}
		if time.Now().After(deadline) {
			return nil, refusal
		}
		limit := time.Second
		if seen == nil { // The task may have started since the refusal.
			limit = 0
		}
		summary, err := a.poll(ctx, job, seen, limit)
		if err != nil {
			return nil, err
		}
		seen = &summary.Version
	}
}
