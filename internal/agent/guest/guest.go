// Package guest runs the command of `candor exec` among a task's processes. It is internal to Candor.
//
// A guest shares the task's user, files and limits, but is no part of its work. The runner starts one
// beside a script, and a pod's sidecar starts one beside a container runnable.
package guest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// GracePeriod is a guest's time from SIGHUP to SIGKILL. It is short, because the task's end waits for it.
const GracePeriod = time.Second

// The exit codes that a shell gives for a command that it could not run, or that a signal ended.
const (
	ExitCannotRun = 126
	ExitNotFound  = 127
	ExitBySignal  = 128
	ExitKilled    = ExitBySignal + int(syscall.SIGKILL)
)

// StartError says that a guest's program is missing or cannot run.
type StartError struct {
	Code    int // ExitCannotRun or ExitNotFound
	Message string
}

func (e *StartError) Error() string { return e.Message }

// Result is how a guest ended.
type Result struct {
	Code int
	// Reason is set if something other than the caller has ended it, and says what.
	Reason string
	// WasDismissed says that it still ran when the caller had it ended.
	WasDismissed bool
}

// CodeOf returns the exit code that a shell would give for a status.
func CodeOf(status syscall.WaitStatus) int {
	if status.Signaled() {
		return ExitBySignal + int(status.Signal())
	}
	return status.ExitStatus()
}

// Command is what a guest runs. Its program is looked for on the PATH in Env.
type Command struct {
	procs.Command
	Terminal *stream.Size // nil for pipes
	// AsUser, if set, calls its argument with the task's view of the files and its user's rights.
	AsUser func(func() error) error
}

// Start starts a guest, and returns the node's ends of its streams. Await must follow.
func Start(group *procs.Group, command Command) (*procs.Process, Streams, error) {
	var streams Streams
	var farEnds []*os.File
	prepare := func() (err error) {
		command.Program, err = command.findProgram()
		if err != nil {
			return err
		}
		streams, farEnds, err = openStreams(command.Terminal)
		return err
	}
	var err error
	if command.AsUser != nil {
		err = command.AsUser(prepare)
	} else {
		err = prepare()
	}
	if err != nil {
		return nil, nil, err
	}
	defer closeAll(farEnds)
	for _, file := range farEnds {
		command.Files = append(command.Files, file.Fd())
	}
	command.IsGuest = true
	command.HasTerminal = command.Terminal != nil
	process, err := group.Start(command.Command)
	if err != nil {
		streams.Close()
		return nil, nil, explainStart(command.Args[0], err)
	}
	return process, streams, nil
}

// findProgram searches as a shell does. A file that nobody may run counts only if there is no other.
func (c *Command) findProgram() (string, error) {
	if _, err := os.Stat(c.inDir(".")); err != nil { // The kernel's own error would seem to be about the program.
		return "", fmt.Errorf("the task's folder cannot be entered: %w", err)
	}
	name := c.Args[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	failure := &StartError{Code: ExitNotFound, Message: fmt.Sprintf("the task has no program %.200q on its PATH", name)}
	for _, dir := range filepath.SplitList(c.searchPath()) {
		path := c.inDir(filepath.Join(dir, name))
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if info.Mode()&0o111 != 0 {
			return path, nil
		}
		failure = &StartError{Code: ExitCannotRun, Message: fmt.Sprintf("cannot run %q: permission denied", path)}
	}
	return "", failure
}

func (c *Command) inDir(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

func (c *Command) searchPath() string {
	for _, pair := range c.Env {
		if path, found := strings.CutPrefix(pair, "PATH="); found {
			return path
		}
	}
	return ""
}

// faultsOfProgram are the errors of a start for which the program is to blame, and not the node.
var faultsOfProgram = []syscall.Errno{
	syscall.ENOENT, syscall.EACCES, syscall.ENOEXEC, syscall.ENOTDIR, syscall.EISDIR,
	syscall.ELOOP, syscall.ENAMETOOLONG, syscall.ETXTBSY, syscall.E2BIG,
}

func explainStart(name string, err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	err = fmt.Errorf("cannot run %.200q: %w", name, err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &StartError{Code: ExitNotFound, Message: err.Error()}
	case slices.Contains(faultsOfProgram, errno):
		return &StartError{Code: ExitCannotRun, Message: err.Error()}
	}
	return err
}

// Await waits until a guest exits or ctx ends, and then ends all that is left of it.
func Await(ctx context.Context, process *procs.Process) Result {
	isOutputCut := false
	select {
	case <-process.Done():
		isOutputCut = !process.AwaitOutput(ctx)
	case <-ctx.Done():
	}
	result := Result{Code: ExitKilled, WasDismissed: !process.Exited() || process.WasCutShort() || isOutputCut}
	grace, release := context.WithTimeout(context.WithoutCancel(ctx), GracePeriod)
	defer release()
	err := process.Dismiss(grace.Done())
	if err == nil || process.Exited() { // Otherwise it is stuck, and Status would block.
		result.Code = CodeOf(process.Status())
	}
	return result
}
