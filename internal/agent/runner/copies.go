package runner

import (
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
	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
)

// launchCopies runs this node's part of a step, and ends it if srun goes.
func (a *Attempt) launchCopies(conn *step.Conn, l *step.Launch) error {
	if len(l.Args) == 0 || l.Tasks > a.batch.cpus || l.Step < 0 || min(l.FirstRank, l.Tasks) < 0 || l.FirstRank > maxRank {
		return step.ErrTooLarge
	}
	ctx, stop := context.WithCancel(a.ctx)
	defer stop()
	var copies sync.WaitGroup
	var inputs []io.WriteCloser
	for local := range l.Tasks {
		c := &stepCopy{attempt: a, conn: conn, launch: l, local: local, rank: l.FirstRank + local}
		if err := c.start(); err != nil {
			_ = conn.Send(step.Message{Rank: c.rank, Stderr: fmt.Appendf(nil, "slurmstepd: error: %v\n", err)})
			_ = conn.Send(step.Message{Rank: c.rank, Exit: &model.Outcome{ExitCode: exitNotStarted, Cause: model.CauseExitCode}})
			continue
		}
		inputs = append(inputs, c.input)
		copies.Go(func() { c.supervise(ctx) })
	}
	go func() {
		defer stop()
		for m, err := conn.Receive(); err == nil && !m.Stop; m, err = conn.Receive() {
			for _, input := range inputs {
				if _, _ = input.Write(m.Input); m.EOF { // a copy need not read it
					_ = input.Close()
				}
			}
		}
	}()
	copies.Wait()
	<-ctx.Done() // closing first could discard what srun has yet to read
	return nil
}

const (
	exitNotStarted = 2 // as in Slurm
	maxRank        = 1 << 24
	// Copies bear the marks of runnables that no task has.
	firstCopyMark, copyMarks = 1024, 3000
)

// stepCopy is one of the processes that srun asks for.
type stepCopy struct {
	attempt     *Attempt
	conn        *step.Conn
	launch      *step.Launch
	local, rank int

	process *procs.Process
	input   *os.File
	pipes   []*pipe
}

func (c *stepCopy) start() error {
	a, l := c.attempt, c.launch
	v := c.variables()
	command := procs.Command{
		Runnable: firstCopyMark + int(a.copies.Add(1))%copyMarks, Args: slices.Clone(l.Args), Env: v.list(), Credential: a.user.credential, Enter: a.enter,
	}
	err := a.asUser(func() (err error) {
		if command.Dir, err = a.workDir(l.Dir); err != nil {
			return err
		}
		command.Args[0], err = findProgram(l.Args[0], command.Dir, v["PATH"])
		return err
	})
	if err != nil {
		return err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	c.input, command.Files = input, []uintptr{stdin.Fd()}
	for _, isError := range []bool{false, true} {
		p, writeEnd, err := newPipe(relay{c, isError}, a.user)
		if err != nil {
			return errors.Join(err, input.Close())
		}
		defer unix.Close(writeEnd)
		c.pipes, command.Files = append(c.pipes, p), append(command.Files, uintptr(writeEnd))
	}
	if c.process, err = a.group.Start(command); err != nil {
		return errors.Join(fmt.Errorf("execve(): %s: %w", l.Args[0], err), input.Close())
	}
	return nil
}

// variables are srun's, but for those that describe a node.
func (c *stepCopy) variables() variables {
	a, v := c.attempt, variables{}
	for _, pair := range c.launch.Env {
		name, value, _ := strings.Cut(pair, "=")
		v[name] = value
	}
	for _, name := range []string{"SLURMD_NODENAME", "CANDOR_URL", "CANDOR_CA_FILE"} {
		if value := a.batch.variables[name]; value != "" {
			v[name] = value
		}
	}
	if a.batch.index > 0 {
		v["PATH"] = a.batch.commands + ":" + v["PATH"]
		a.addDeviceEnv(v, func(string) {})
	}
	v["SLURM_PROCID"], v["SLURM_LOCALID"] = strconv.Itoa(c.rank), strconv.Itoa(c.local)
	return v
}

func findProgram(name, dir, path string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, folder := range append(filepath.SplitList(path), ".") {
		program := filepath.Join(folder, name)
		if !filepath.IsAbs(program) {
			program = filepath.Join(dir, program)
		}
		if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return program, nil
		}
	}
	return "", fmt.Errorf("execve(): %s: No such file or directory", name)
}

func (c *stepCopy) supervise(ctx context.Context) {
	target := sampler.Target{Step: strconv.Itoa(c.launch.Step), Rank: c.rank, WithNode: c.local == 0}
	target.PID, target.Mark = c.process.Identity()
	watch := c.attempt.sample(target)
	select {
	case <-c.process.Done():
		c.attempt.drainOutput(ctx, c.process, c.pipes)
	case <-ctx.Done():
	}
	outcome := model.Outcome{ExitCode: exitKilled, Cause: model.CauseSignal, Signal: "SIGKILL"}
	if c.process.Terminate() == nil || c.process.Exited() { // its daemons end with it
		outcome = outcomeOf(c.process.Status())
		outcome.Usage = c.process.Usage()
	}
	outcome.Usage.PeakMemoryBytes = max(outcome.Usage.PeakMemoryBytes, watch.End())
	for _, p := range c.pipes {
		p.close()
	}
	_ = c.input.Close()
	_ = c.conn.Send(step.Message{Rank: c.rank, Exit: &outcome}) // srun may be gone
}

// relay sends one of a copy's streams to srun.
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
