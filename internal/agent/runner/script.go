package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/model"
)

const (
	defaultShell = "/bin/sh"
	maxShebang   = 4096
)

// devNull is opened at the start, when there is no lack of file descriptors.
var devNull, errDevNull = os.Open(os.DevNull)

// script is a script runnable that has started.
type script struct {
	attempt *Attempt
	index   int
	process *procs.Process
	pipes   []*pipe
	denials *denialWatch // nil for root
	stuck   bool         // SIGKILL has not ended it
}

func (a *Attempt) startScript(_ context.Context, i int, r *batchpb.Runnable) (running, error) {
	args, err := a.commandLine(i, r.GetScript())
	if err != nil {
		return nil, err
	}
	if errDevNull != nil {
		return nil, nodeFault{errDevNull}
	}
	s := &script{attempt: a, index: i}
	command := procs.Command{Runnable: i, Args: args, Env: a.scriptEnv(a.variables[i], a.noter(i)), Dir: a.workspace.workDir(),
		Files: []uintptr{devNull.Fd()}, Credential: a.user.credential, Enter: a.enter}
	files := map[model.Stream]*os.File{}
	if a.batch != nil && i == 0 {
		a.batch.adapt(&command, a.task.Slurm.Args)
		files[model.Stdout], files[model.Stderr] = a.batch.output, a.batch.errors
	}
	for _, stream := range []model.Stream{model.Stdout, model.Stderr} {
		if stream == model.Stderr && files[stream] != nil && files[stream] == files[model.Stdout] {
			command.Files = append(command.Files, command.Files[1]) // one pipe keeps the file's lines in order
			break
		}
		sink := a.masked(a.copyTo(files[stream], a.log.Writer(i, stream)))
		if stream == model.Stderr && a.user.uid != 0 {
			s.denials = &denialWatch{WriteCloser: sink}
			sink = s.denials
		}
		p, writeEnd, err := newPipe(sink, a.user)
		if err != nil {
			return nil, nodeFault{err}
		}
		defer unix.Close(writeEnd)
		s.pipes, command.Files = append(s.pipes, p), append(command.Files, uintptr(writeEnd))
		a.pipes = append(slices.DeleteFunc(a.pipes, (*pipe).isClosed), p)
	}
	if s.process, err = a.group.Start(command); err != nil {
		return nil, explainStart(args[0], err)
	}
	return s, nil
}

func explainStart(program string, err error) error {
	if errors.Is(err, syscall.E2BIG) {
		return fmt.Errorf("run %s: its variables are too long: Linux allows 128 KiB for each, and about 2 MiB for all", program)
	}
	err = fmt.Errorf("run %s: %w", program, err)
	errno, _ := errors.AsType[syscall.Errno](err)
	if slices.Contains([]syscall.Errno{syscall.EAGAIN, syscall.EPERM, syscall.EIO}, errno) {
		return nodeFault{err}
	}
	return err
}

// commandLine reads the #! line itself, so that a script needs no execute bit,
// which files in a bucket do not have.
func (a *Attempt) commandLine(i int, s *batchpb.Runnable_Script) ([]string, error) {
	if s.GetPath() == "" {
		path, err := a.workspace.write(fmt.Sprint("script-", i), s.GetText(), 0o700)
		if err != nil {
			return nil, nodeFault{fmt.Errorf("write the script: %w", err)}
		}
		return append(interpreter(s.GetText()), path), nil
	}
	path := s.GetPath()
	var head []byte
	err := a.view.Do(func() error {
		return a.user.accessFiles(func() (err error) {
			if !filepath.IsAbs(path) {
				path = filepath.Join(a.workspace.workDir(), s.GetPath())
				if _, err := os.Stat(path); err != nil {
					path = filepath.Join("/", s.GetPath()) // on Google a task starts in /
				}
			}
			head, err = readHead(path)
			return err
		})
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("read script.path: %w", err)
	case bytes.HasPrefix(head, []byte("\x7fELF")):
		return []string{path}, nil
	}
	return append(interpreter(string(head)), path), nil
}

func readHead(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return io.ReadAll(io.LimitReader(file, maxShebang))
}

// interpreter splits a #! line as Linux does: a program, and at most one argument.
func interpreter(text string) []string {
	line, _, _ := strings.Cut(text, "\n")
	line, found := strings.CutPrefix(line, "#!")
	if line = strings.TrimSpace(line); !found || line == "" {
		return []string{defaultShell}
	}
	if end := strings.IndexAny(line, " \t"); end >= 0 {
		return []string{line[:end], strings.TrimSpace(line[end:])}
	}
	return []string{line}
}

func (s *script) root() (pid int, mark uint64) { return s.process.Identity() }

func (s *script) exited() <-chan struct{} { return s.process.Done() }

func (s *script) terminate() bool {
	if s.process.Exited() {
		return s.process.WasCutShort()
	}
	if s.process.HasPipeReader() {
		s.attempt.tellOfCutPipe(s.index)
	}
	end := s.process.Terminate
	if s.attempt.ctx.Err() != nil {
		end = s.attempt.endProcesses
	}
	s.stuck = end() != nil && !s.process.Exited()
	return true
}

func (s *script) outcome() model.Outcome {
	if s.stuck {
		return model.Outcome{ExitCode: exitKilled, Cause: model.CauseSignal}
	}
	a, status := s.attempt, s.process.Status()
	a.drainOutput(a.ctx, s.process, s.pipes)
	outcome := outcomeOf(status)
	if outcome.Cause == model.CauseExitCode && s.denials != nil && s.denials.seen.Load() {
		outcome.Detail = fmt.Sprintf("it ran as user %s, not as root as it would on Google", a.user.name)
		a.log.Notice(s.index, "runnable %d was refused something: %s", s.index, outcome.Detail)
	}
	if a.takeOOMKills() {
		return a.outOfMemory(s.index, outcome, a.memoryLimit)
	}
	return outcome
}

func outcomeOf(status syscall.WaitStatus) model.Outcome {
	switch {
	case status.Signaled():
		return model.Outcome{ExitCode: 128 + int(status.Signal()), Cause: model.CauseSignal, Signal: signalName(status.Signal())}
	case status.ExitStatus() != 0:
		return model.Outcome{ExitCode: status.ExitStatus(), Cause: model.CauseExitCode}
	}
	return model.Outcome{}
}

func signalName(signal syscall.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return name
	}
	return signal.String()
}
