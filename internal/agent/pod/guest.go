package pod

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/candor-batch/candor/internal/agent/guest"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// guestRequest asks a sidecar for a guest. It is the sidecar that makes the guest's
// streams, so that they belong to the image's user, and a terminal lies in that container's /dev/pts.
type guestRequest struct {
	Command  Command
	Terminal *stream.Terminal
}

// Guest is a command of `candor exec` that has started in a sidecar.
type Guest struct {
	guest.Streams
	Process *Process
}

// StartGuest runs a command in the same container, folder and environment as this one.
func (p *Process) StartGuest(args []string, terminal *stream.Terminal) (*Guest, error) {
	request := guestRequest{Command: p.command, Terminal: terminal}
	request.Command.Args = args
	conn, err := dial(p.sidecar, forGuest)
	if err != nil {
		return nil, fmt.Errorf("reach the image's container: %w", err)
	}
	g := &Guest{Process: newProcess(p.sidecar, Command{}, conn)}
	if err := g.start(request); err != nil {
		g.Close()
		_ = conn.Close()
		return nil, err
	}
	return g, nil
}

func (g *Guest) start(request guestRequest) error {
	p := g.Process
	if err := p.out.Encode(request); err != nil {
		return fmt.Errorf("reach the image's container: %w", err)
	}
	_, files, err := receiveFiles(p.conn)
	if err != nil {
		return fmt.Errorf("hear from the image's container: %w", err)
	}
	for _, fd := range files {
		g.Streams = append(g.Streams, os.NewFile(uintptr(fd), "guest"))
	}
	in := gob.NewDecoder(p.conn)
	var answer started
	if err := in.Decode(&answer); err != nil {
		return fmt.Errorf("hear from the image's container: %w", err)
	}
	switch {
	case answer.Code != 0:
		return &guest.StartError{Code: answer.Code, Message: answer.Error}
	case answer.Error != "":
		return errors.New(answer.Error)
	case len(files) != 1 && len(files) != 3: // The kernel drops those for which this process has no room.
		return errors.New("the pod's agent has too many open files")
	}
	p.follow(answer, in)
	return nil
}

// Signal sends a signal to the guest and its descendants.
func (g *Guest) Signal(signal syscall.Signal) { g.Process.Signal(signal, procs.Tree(g.Process.PID)) }

// Wait copies the guest's output, and returns once nothing of it is left. The end of ctx ends it.
func (g *Guest) Wait(ctx context.Context, stdout, stderr io.Writer) guest.Result {
	p := g.Process
	finishOutput := g.CopyOutput(stdout, stderr)
	defer finishOutput()
	stopWatching := context.AfterFunc(ctx, func() { p.instruct(instruction{Verb: terminate}) })
	defer stopWatching()
	select {
	case <-p.Ended:
		return p.Result.Guest
	case <-p.Lost:
		return guest.Result{Code: guest.ExitKilled, Reason: "the container has ended"}
	}
}

// serveGuest runs the one guest of a connection. Errors in sending are ignored, since they mean that the agent is gone.
func serveGuest(ctx context.Context, conn *net.UnixConn, tracker *procs.Tracker) {
	in := gob.NewDecoder(conn)
	out := gob.NewEncoder(conn)
	refuse := func(err error) {
		answer := started{Error: err.Error()}
		if failure, ok := errors.AsType[*guest.StartError](err); ok {
			answer.Code = failure.Code
		}
		_ = sendFiles(conn, forGuest, nil)
		_ = out.Encode(answer)
	}
	var request guestRequest
	if err := in.Decode(&request); err != nil {
		refuse(err)
		return
	}
	group, err := newGroup(tracker)
	if err != nil {
		refuse(err)
		return
	}
	process, streams, err := guest.Start(group, request.command())
	if err != nil {
		group.Close()
		refuse(err)
		return
	}
	_ = sendFiles(conn, forGuest, descriptorsOf(streams))
	streams.Close()
	pid, mark := process.Identity()
	_ = out.Encode(started{PID: pid, Mark: mark})

	ctx, dismiss := context.WithCancel(ctx)
	defer dismiss()
	go func() {
		followInstructions(in, group, dismiss)
		dismiss()
	}()
	result := Result{Guest: guest.Await(ctx, process)}
	result.Usage.CPUTime = group.Close().CPUTime
	_ = out.Encode(result)
}

func (r guestRequest) command() guest.Command {
	command := guest.Command{Command: procs.Command{Args: r.Command.Args, Dir: r.Command.Dir}}
	env := r.Command.environment()
	if r.Terminal != nil {
		command.Terminal = &r.Terminal.Size
		env["TERM"] = r.Terminal.Type
	}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	return command
}

// descriptorsOf avoids File.Fd, which would make the files block, for the agent too.
func descriptorsOf(files []*os.File) (descriptors []int) {
	for _, file := range files {
		if conn, err := file.SyscallConn(); err == nil {
			_ = conn.Control(func(fd uintptr) { descriptors = append(descriptors, int(fd)) })
		}
	}
	return descriptors
}
