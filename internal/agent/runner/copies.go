package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
)

const (
	// exitNotStarted is the exit code of a copy whose command could not be run.
	exitNotStarted = 2
	maxRank        = 1 << 24
	// A process is marked with its runnable's index. Copies take turns at indexes that no task has.
	firstCopyMark = 1024
	copyMarks     = 3000
)

// launchCopies runs this node's part of a step, and ends it if the client hangs up.
func (a *Attempt) launchCopies(conn *step.Conn, l *step.Launch) error {
	steps := a.task.Launch.Steps
	fits := l.Tasks >= 0 && l.Tasks <= steps.CPUsPerNode
	hasValidNumbers := l.Step >= 0 && l.FirstRank >= 0 && l.FirstRank <= maxRank
	if len(l.Args) == 0 || !fits || !hasValidNumbers {
		return step.ErrTooLarge
	}
	ctx, stop := context.WithCancel(a.ctx)
	defer stop()
	var copies sync.WaitGroup
	var inputs []io.WriteCloser
	for local := range l.Tasks {
		c := &stepCopy{attempt: a, conn: conn, launch: l, localRank: local, rank: l.FirstRank + local}
		if err := c.start(); err != nil {
			_ = conn.Send(step.Message{Rank: c.rank, Stderr: fmt.Appendf(nil, "%s%v\n", steps.ErrorPrefix, err)})
			_ = conn.Send(step.Message{Rank: c.rank, Exit: &model.Outcome{ExitCode: exitNotStarted, Cause: model.CauseExitCode}})
			continue
		}
		inputs = append(inputs, c.input)
		copies.Go(func() { c.supervise(ctx) })
	}
	go func() {
		defer stop()
		feedCopies(conn, inputs)
	}()
	copies.Wait()
	<-ctx.Done() // Closing the connection first could discard what the client has yet to read.
	return nil
}

// feedCopies gives the client's input to every copy, until the client hangs up or asks for a stop.
func feedCopies(conn *step.Conn, inputs []io.WriteCloser) {
	for {
		message, err := conn.Receive()
		if err != nil || message.Stop {
			return
		}
		for _, input := range inputs {
			_, _ = input.Write(message.Input) // A copy need not read its input.
			if message.EOF {
				_ = input.Close()
			}
		}
	}
}

// stepCopy is one of a step's processes.
type stepCopy struct {
	attempt         *Attempt
	conn            *step.Conn
	launch          *step.Launch
	rank, localRank int

	process *procs.Process
	input   *os.File
	pipes   []*pipe
}

func (c *stepCopy) start() error {
	a := c.attempt
	command, err := c.command()
	if err != nil {
		return err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	c.input = input
	command.Files = []uintptr{stdin.Fd()}
	for _, isError := range []bool{false, true} {
		p, writeEnd, err := newPipe(relay{c, isError}, a.user)
		if err != nil {
			return errors.Join(err, input.Close())
		}
		defer unix.Close(writeEnd)
		c.pipes = append(c.pipes, p)
		command.Files = append(command.Files, uintptr(writeEnd))
	}
	c.process, err = a.group.Start(command)
	if err != nil {
		return errors.Join(fmt.Errorf("execve(): %s: %w", c.launch.Args[0], err), input.Close())
	}
	return nil
}

// command finds the copy's folder and program, as the task's user sees them.
func (c *stepCopy) command() (procs.Command, error) {
	a := c.attempt
	v := c.variables()
	number := int(a.copiesStarted.Add(1))
	command := procs.Command{
		Runnable:   firstCopyMark + number%copyMarks,
		Step:       strconv.Itoa(c.launch.Step),
		Args:       slices.Clone(c.launch.Args),
		Env:        v.list(),
		Credential: a.user.credential,
		Enter:      a.enter,
	}
	err := a.asUser(func() (err error) {
		command.Dir, err = a.enterableDir(model.Path{Name: c.launch.Dir, Option: a.task.Launch.Steps.DirOption})
		if err != nil {
			return err
		}
		command.Args[0], err = findProgram(c.launch.Args[0], command.Dir, v["PATH"])
		return err
	})
	return command, err
}

// variables are the client's, except for those that describe this node or this copy.
func (c *stepCopy) variables() variables {
	a := c.attempt
	v := variables{}
	v.add(c.launch.Env)
	for _, name := range []string{urlVariable, caFileVariable} {
		if value := a.extraVariables[name]; value != "" {
			v[name] = value
		}
	}
	if a.isFurtherNode() {
		a.addCommandsToPath(v)
		a.addDeviceEnv(v, func(string) {})
	}
	for name, template := range a.task.Launch.Steps.CopyVariables {
		v[name] = template.Fill(
			model.RankPlaceholder, strconv.Itoa(c.rank),
			model.LocalRankPlaceholder, strconv.Itoa(c.localRank),
		)
	}
	return v
}

// findProgram looks along the PATH, and then in the working folder.
func findProgram(name, dir, path string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, folder := range append(filepath.SplitList(path), ".") {
		program := filepath.Join(folder, name)
		if !filepath.IsAbs(program) {
			program = filepath.Join(dir, program)
		}
		info, err := os.Stat(program)
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return program, nil
		}
	}
	return "", fmt.Errorf("execve(): %s: No such file or directory", name)
}

func (c *stepCopy) supervise(ctx context.Context) {
	target := c.attempt.targetOf(c.process)
	target.Step = strconv.Itoa(c.launch.Step)
	target.Rank = c.rank
	target.WithNode = c.localRank == 0
	watch := c.attempt.sample(target)
	select {
	case <-c.process.Done():
		c.attempt.drainOutput(ctx, c.process, c.pipes)
	case <-ctx.Done():
	}
	outcome := model.Outcome{ExitCode: exitKilled, Cause: model.CauseSignal, Signal: "SIGKILL"}
	err := c.attempt.endProcess(c.process, cmp.Or(context.Cause(ctx), errFinished)) // Its daemons end with it.
	if err == nil || c.process.Exited() {
		outcome = outcomeOf(c.process.Status())
		outcome.Usage = c.process.Usage()
	}
	outcome.Usage.PeakMemoryBytes = watch.End(outcome.Usage)
	for _, p := range c.pipes {
		p.close()
	}
	_ = c.input.Close()
	_ = c.conn.Send(step.Message{Rank: c.rank, Exit: &outcome}) // The client may be gone.
}

// relay sends one of a copy's streams to the step's client.
type relay struct {
	*stepCopy
	isError bool
}

func (r relay) Write(data []byte) (int, error) {
	if r.isError {
		return len(data), r.conn.Send(step.Message{Rank: r.rank, Stderr: data})
	}
	return len(data), r.conn.Send(step.Message{Rank: r.rank, Stdout: data})
}

func (relay) Close() error { return nil }
