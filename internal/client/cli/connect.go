package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/connect"
	"github.com/candor-batch/candor/openapi/client"
)

// The exit codes that a shell gives for a command that it could not run, or that a signal ended.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitBySignal  = 128
)

func (a *app) connectCommand() *cobra.Command {
	cmd := a.commandWithoutProject("connect -- COMMAND [ARG]...", "Run a program so that its Google clients reach Candor", a.runConnected)
	cmd.Long = "Runs a program so that its clients of Google's Batch, Logging and Cloud Storage reach Candor, as you.\n" +
		"It covers gcloud, gsutil and the libraries for Java, Go, Node and Python, and changes nothing outside that program's processes."
	cmd.Example = "  candor connect -- gsutil ls gs://candor-default\n  candor connect -- cromwell run workflow.wdl"
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("COMMAND is missing")
		}
		return nil
	}
	cmd.ValidArgsFunction = nil
	cmd.Flags().SetInterspersed(false) // What follows COMMAND is its own, even without "--".
	return cmd
}

func (a *app) runConnected(ctx context.Context, command []string) error {
	// A wrong address or token is reported now, and not later in the words of some other program.
	ask := func() (client.Caller, error) { return client.Decode[client.Caller](a.api.GetCaller(ctx)) }
	caller, err := ask()
	if isTransient(err) {
		caller, err = retryUntilAnswered(ctx, a, ask)
	}
	if err != nil {
		return err
	}
	a.adoptProject(caller)

	debug.SetGCPercent(100) // Unlike other commands, this one may run for days.
	server := connect.Server{Project: a.project, REST: a.sender.relay(forREST), GRPC: a.sender.relay(forGRPC)}
	ended, err := connect.Run(server, command)
	if _, neverRan := errors.AsType[*connect.StartError](err); neverRan {
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return exitError{code: exitNotFound, message: err.Error()}
		}
		return exitError{code: exitCannotRun, message: err.Error()}
	}
	if err != nil {
		return err
	}
	return endLike(ended.Sys().(syscall.WaitStatus))
}

// endLike ends this program as the command has ended. A shell stops its script after
// Ctrl-C only if the command died of the signal, so an exit code would not do.
func endLike(status syscall.WaitStatus) error {
	if !status.Signaled() {
		return exitError{code: status.ExitStatus()}
	}
	// Go's runtime ignores other signals, or answers them with a stack trace.
	if slices.Contains([]syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL}, status.Signal()) {
		_ = syscall.Kill(os.Getpid(), status.Signal())
		time.Sleep(time.Second) // Another thread may be the one to get it.
	}
	return exitError{code: exitBySignal + int(status.Signal())}
}
