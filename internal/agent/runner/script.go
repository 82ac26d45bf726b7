package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/model"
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
	files := scriptFiles{dir: a.workspace.workDir()}
	if i == 0 {
		files = a.files
		args = append(args, a.task.Launch.Args...)
	}
	command := procs.Command{
		Runnable:   i,
		Args:       args,
		Env:        a.scriptEnv(a.variables[i], a.noter(i)),
		Dir:        files.dir,
		Credential: a.user.credential,
		Enter:      a.enter,
	}
	command.Args = a.withOwnPID(i, args, command.Env)
	a.node.launches <- struct{}{}
	defer func() { <-a.node.launches }()
	s := &script{attempt: a, index: i}
	stdout, err := s.addPipe(model.Stdout, files.output)
	if err != nil {
		return nil, err
	}
	defer unix.Close(stdout)
	// Streams that go to one file share a pipe, which keeps the file's lines in order.
	stderr := stdout
	if files.errors == nil || files.errors != files.output {
		stderr, err = s.addPipe(model.Stderr, files.errors)
		if err != nil {
			return nil, err
		}
		defer unix.Close(stderr)
	}
	stdin := cmp.Or(files.input, devNull)
	command.Files = []uintptr{stdin.Fd(), uintptr(stdout), uintptr(stderr)}
	s.process, err = a.group.Start(command)
	if err != nil {
		return nil, explainStart(args[0], err)
	}
	return s, nil
}

// addPipe makes a pipe to the log, and to a file if there is one. The caller closes the end that it returns.
func (s *script) addPipe(stream model.Stream, file *os.File) (writeEnd int, err error) {
	a := s.attempt
	sink := a.masked(a.copyTo(file, a.watchOutput(s.index, a.log.Writer(s.index, stream))))
	if stream == model.Stderr && a.user.uid != 0 {
		s.denials = &denialWatch{WriteCloser: sink}
		sink = s.denials
	}
	p, writeEnd, err := newPipe(sink, a.user)
	if err != nil {
		return 0, nodeFault{err}
	}
	s.pipes = append(s.pipes, p)
	a.pipes = slices.DeleteFunc(a.pipes, (*pipe).isClosed)
	a.pipes = append(a.pipes, p)
	return writeEnd, nil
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

func (s *script) target() sampler.Target { return s.attempt.targetOf(s.process) }

func (s *script) reaped() model.Usage {
	if s.stuck {
		return model.Usage{}
	}
	return s.process.Usage()
}

func (s *script) exited() <-chan struct{} { return s.process.Done() }

func (s *script) terminate(cause error) bool {
	if s.process.Exited() {
		return s.process.WasCutShort()
	}
	if s.process.HasPipeReader() {
		s.attempt.noteCutPipe(s.index)
	}
	var err error
	if s.attempt.ctx.Err() != nil {
		err = s.attempt.endProcesses()
	} else {
		err = s.attempt.endProcess(s.process, cause)
	}
	s.stuck = err != nil && !s.process.Exited()
	return true
}

func (s *script) outcome() model.Outcome {
	if s.stuck {
		return model.Outcome{ExitCode: exitKilled, Cause: model.CauseSignal}
	}
	a := s.attempt
	status := s.process.Status()
	a.drainOutput(a.ctx, s.process, s.pipes)
	outcome := outcomeOf(status)
	if outcome.Cause == model.CauseExitCode {
		outcome.Detail = s.explainDenial(outcome.ExitCode)
	}
	if outcome.Detail != "" {
		a.log.Notice(s.index, "runnable %d was refused something: %s", s.index, outcome.Detail)
	}
	return a.blameLimits(s.index, outcome)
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
