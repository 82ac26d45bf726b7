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
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
)

const (
	// A process is marked with its runnable's index. Copies take turns at indexes that no task has.
	firstCopyMark = 1024
	copyMarks     = 3000
	// channelTimeout is how long a copy may leave its channel full.
	channelTimeout = 10 * time.Second
	epilogTimeout  = 30 * time.Second
)

// stepCopy is one of a step's processes.
type stepCopy struct {
	*step.Copy
	step      *localStep
	localRank int

	command  procs.Command
	process  *procs.Process
	input    *os.File // nil unless it reads input
	channel  *os.File // nil unless the step has channels
	started  *os.File // see step.StartedFD
	pipes    []*pipe
	terminal *copyTerminal // nil unless it has one

	earlierOOMKills int64 // the task's, when the copy started
}

func (c *stepCopy) start() (err error) {
	a := c.step.attempt
	if err := c.prepareCommand(); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			c.closeFiles()
		}
	}()
	command := c.command
	if c.Terminal != nil {
		command.HasTerminal = true
		command.Files, err = c.openTerminal()
	} else {
		var closeFarEnds func()
		command.Files, closeFarEnds, err = c.openPipes()
		defer closeFarEnds()
	}
	if err != nil {
		return err
	}
	var starting *os.File
	c.started, starting, err = os.Pipe()
	if err != nil {
		return err
	}
	defer starting.Close()
	command.Files = withFile(command.Files, step.StartedFD, starting.Fd())
	if c.step.WithChannel {
		farEnd, err := c.openChannel()
		if err != nil {
			return err
		}
		defer unix.Close(farEnd)
		command.Files = withFile(command.Files, step.ChannelFD, uintptr(farEnd))
	}
	c.earlierOOMKills = a.countOOMKills()
	c.process, err = a.group.Start(command)
	if err != nil {
		return fmt.Errorf("execve(): %w", err)
	}
	return nil
}

// openPipes returns the copy's three streams. The caller calls closeFarEnds once the copy has started, and also after an error.
func (c *stepCopy) openPipes() (files []uintptr, closeFarEnds func(), err error) {
	var stdin *os.File
	var writeEnds []int
	closeFarEnds = func() {
		_ = stdin.Close() // It may be nil.
		for _, end := range writeEnds {
			_ = unix.Close(end)
		}
	}
	if c.ReadsInput {
		stdin, c.input, err = os.Pipe()
		if err != nil {
			return nil, closeFarEnds, err
		}
	}
	files = []uintptr{cmp.Or(stdin, devNull).Fd()}
	for _, isError := range []bool{false, true} {
		p, writeEnd, err := newPipe(c.sink(isError), c.step.attempt.user)
		if err != nil {
			return nil, closeFarEnds, err
		}
		writeEnds = append(writeEnds, writeEnd)
		c.pipes = append(c.pipes, p)
		files = append(files, uintptr(writeEnd))
	}
	return files, closeFarEnds, nil
}

// sink sends one of the copy's streams to the client. Within the job, the script's own output masks the job's other credentials.
func (c *stepCopy) sink(isError bool) io.WriteCloser {
	a := c.step.attempt
	if c.step.FromOutside {
		return a.masked(relay{c, isError})
	}
	return a.withoutStorageKey(relay{c, isError})
}

// withFile gives a command a file under a number, and leaves the numbers before it closed.
func withFile(files []uintptr, number int, file uintptr) []uintptr {
	const closed = ^uintptr(0)
	return append(append(files, slices.Repeat([]uintptr{closed}, number-len(files))...), file)
}

// prepareCommand finds the copy's folder as the task's user sees it.
func (c *stepCopy) prepareCommand() error {
	a := c.step.attempt
	if !slices.Contains(a.task.Launch.Commands, c.step.Starter) {
		return fmt.Errorf("the job has no command %.40q", c.step.Starter)
	}
	number := int(a.copiesStarted.Add(1))
	c.command = procs.Command{
		Runnable:   firstCopyMark + number%copyMarks,
		Step:       c.step.id,
		Args:       append([]string{filepath.Join(a.commandsDir, c.step.Starter)}, c.Args...),
		Env:        c.variables().list(),
		Credential: a.user.credential,
		Enter:      a.enter,
	}
	return a.asUser(func() (err error) {
		c.command.Dir, err = a.enterableDir(model.Path{Name: c.step.Dir, Option: a.task.Launch.Steps.DirOption})
		return err
	})
}

// variables are the client's, except for those that describe this node or this copy.
func (c *stepCopy) variables() variables {
	a := c.step.attempt
	v := variables{}
	v.add(c.step.Env)
	v.add(c.Env)
	for _, name := range []string{urlVariable, caFileVariable} {
		if value := a.extraVariables[name]; value != "" {
			v[name] = value
		}
	}
	if a.isFurtherNode() || c.step.FromOutside || v["PATH"] == "" {
		v["PATH"] = cmp.Or(v["PATH"], defaultPath)
		a.addCommandsToPath(v)
	}
	a.addStorageEnv(v, a.noter(0))
	v.add(a.numberedDeviceEnv(c.Devices, c.step.DevicesVariable))
	for name, template := range a.task.Launch.Steps.CopyVariables {
		v[name] = template.Fill(
			model.RankPlaceholder, strconv.Itoa(c.Rank),
			model.LocalRankPlaceholder, strconv.Itoa(c.localRank),
		)
	}
	return v
}

// openChannel makes the copy's channel. The caller closes the end that it returns.
func (c *stepCopy) openChannel() (farEnd int, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("make a socket", err)
	}
	_ = unix.SetNonblock(ends[0], true) // The descriptor is valid.
	c.channel = os.NewFile(uintptr(ends[0]), "channel")
	return ends[1], nil
}

// relayChannel passes on what the copy writes to its channel, until that is shut down.
func (c *stepCopy) relayChannel() {
	buffer := make([]byte, 4<<10)
	for {
		n, err := c.channel.Read(buffer)
		if err != nil || c.step.conn.Send(step.Message{Rank: c.Rank, Channel: buffer[:n]}) != nil {
			return
		}
	}
}

// tell writes to the copy's channel, and closes that if the copy does not read it.
func (c *stepCopy) tell(data []byte) {
	_ = c.channel.SetWriteDeadline(time.Now().Add(channelTimeout)) // Without a channel, the write fails too.
	if _, err := c.channel.Write(data); errors.Is(err, os.ErrDeadlineExceeded) {
		_ = c.channel.Close()
	}
}

func (c *stepCopy) supervise(ctx context.Context) {
	a := c.step.attempt
	c.awaitStarter(ctx)
	target := a.targetOf(c.process)
	target.Step = c.step.id
	target.Rank = c.Rank
	target.WithNode = c.localRank == 0
	watch := a.sample(target)
	var relaying sync.WaitGroup
	if c.channel != nil {
		relaying.Go(c.relayChannel)
	}
	select {
	case <-c.process.Done():
		a.drainOutput(ctx, c.process, c.pipes)
	case <-ctx.Done():
		if a.ctx.Err() == nil { // At the job's end, a copy keeps its terminal for the grace period.
			c.terminal.hangUp()
		}
	}
	outcome := model.Outcome{ExitCode: exitKilled, Cause: model.CauseSignal, Signal: "SIGKILL"}
	err := a.endProcess(c.process, cmp.Or(context.Cause(ctx), errFinished)) // Its daemons end with it.
	if err == nil || c.process.Exited() {
		outcome = outcomeOf(c.process.Status())
		outcome.Usage = c.process.Usage()
	}
	wasKilledByKernel := ctx.Err() == nil && outcome.Signal == "SIGKILL" && a.countOOMKills() > c.earlierOOMKills
	if wasKilledByKernel || errors.Is(context.Cause(ctx), errStepMemory) {
		outcome = model.Outcome{ExitCode: exitKilled, Cause: model.CauseOutOfMemory, Usage: outcome.Usage}
	}
	outcome.Usage.PeakMemoryBytes = watch.End(outcome.Usage)
	c.shutChannel()
	relaying.Wait() // The client hears the copy's last words before its exit.
	c.closeFiles()
	c.runEpilog()
	c.step.tellOfJobEnd()
	_ = c.step.conn.Send(step.Message{Rank: c.Rank, Exit: &outcome}) // The client may be gone.
}

// awaitStarter waits until the copy is its command, so that what the starter has used does not count.
func (c *stepCopy) awaitStarter(ctx context.Context) {
	stop := context.AfterFunc(ctx, func() { _ = c.started.Close() })
	defer stop()
	_, _ = c.started.Read(make([]byte, 1)) // It ends when either end is closed.
	_ = c.started.Close()
}

// shutChannel ends the channel's input after what it already holds, whoever else has the other end.
func (c *stepCopy) shutChannel() {
	if conn, err := c.channel.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RD) })
	}
}

func (c *stepCopy) closeFiles() {
	for _, p := range c.pipes {
		p.close()
	}
	c.terminal.hangUp()
	_ = c.input.Close() // Each may be nil, or closed already.
	_ = c.channel.Close()
	_ = c.started.Close()
}

// runEpilog runs the step's epilog, if it has one and the task is not ending. All that it writes goes to the copy's errors.
func (c *stepCopy) runEpilog() {
	if len(c.step.Epilog) == 0 {
		return
	}
	a := c.step.attempt
	errorsPipe, writeEnd, err := newPipe(c.sink(true), a.user)
	if err != nil {
		fmt.Fprintln(relay{c, true}, a.task.Launch.Steps.ErrorPrefix+err.Error())
		return
	}
	defer errorsPipe.close()
	defer unix.Close(writeEnd)
	command := c.command
	command.Args = append([]string{command.Args[0]}, c.step.Epilog...)
	command.Files = []uintptr{devNull.Fd(), uintptr(writeEnd), uintptr(writeEnd)}
	process, err := a.group.Start(command)
	if err != nil {
		fmt.Fprintf(relay{c, true}, "%sthe epilog cannot run: %v\n", a.task.Launch.Steps.ErrorPrefix, err)
		return
	}
	select {
	case <-process.Done():
	case <-a.ctx.Done():
	case <-time.After(epilogTimeout):
	}
	_ = a.endProcess(process, errFinished) // The task's end reports what survives.
}

// relay sends one of a copy's streams to the step's client.
type relay struct {
	*stepCopy
	isError bool
}

func (r relay) Write(data []byte) (int, error) {
	if r.isError {
		return len(data), r.step.conn.Send(step.Message{Rank: r.Rank, Stderr: data})
	}
	return len(data), r.step.conn.Send(step.Message{Rank: r.Rank, Stdout: data})
}

func (relay) Close() error { return nil }
