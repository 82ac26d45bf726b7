package pod

import (
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/guest"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/gateway"
)

// purpose is the byte with which the agent opens a connection to a sidecar.
type purpose byte

const (
	// forWatching opens a connection that carries nothing more. It only lets each side notice when the other has ended.
	forWatching purpose = iota
	// forRunnable has the two output pipes attached, and the agent sends a Command next. The sidecar answers
	// with started, and later with a Result. In between, the agent may send instructions.
	// When it closes its sending side, the command is ended.
	forRunnable
	// forGuest is followed by a guestRequest. The sidecar answers with a byte that has the
	// node's ends of the guest's streams attached, and then goes on as for a runnable.
	forGuest
)

// instruction is what the agent tells a sidecar about a running command.
type instruction struct {
	Verb verb
	// Signal and PIDs go with the verb sendSignal.
	Signal syscall.Signal
	PIDs   []int
}

type verb int

const (
	pause verb = iota
	resume
	// terminate has the command sent SIGTERM. Its grace lasts until the agent closes its sending side.
	terminate
	sendSignal
)

// Command is what a container runnable starts.
type Command struct {
	Args []string
	Env  map[string]string // overrides the image's variables
	Dir  string            // "" keeps the image's working directory
	// Storage is applied to all of the variables, which only the sidecar knows.
	Storage *gateway.TaskSettings
	// ShutdownGrace is the time from SIGTERM to SIGKILL if the whole pod is ended.
	ShutdownGrace time.Duration
}

// started is the sidecar's first answer to a Command.
type started struct {
	PID   int
	Mark  uint64
	Error string
	// Code goes with Error if a guest's program cannot run. See guest.StartError.
	Code int
}

// Result is how a Command ended.
type Result struct {
	Status      syscall.WaitStatus
	Usage       model.Usage // with the peak as procs.Process gives it
	OOMKilled   bool
	MemoryLimit int64 // in bytes
	// Guest takes the place of Status for a guest.
	Guest guest.Result
}

// address returns a sidecar's socket. It is in the abstract namespace, which the pod's containers share with their network.
func address(sidecar int) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprint("@candor-sidecar-", sidecar)}
}

// Serve runs commands in this container until ctx or the agent ends.
func Serve(ctx context.Context, sidecar int) error {
	listener, err := net.ListenUnix("unix", address(sidecar))
	if err != nil {
		return err
	}
	tracker := openTracker(sidecar)
	defer tracker.Close()
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, end := context.WithCancel(ctx)
	defer end()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.AcceptUnix()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		handlers.Go(func() {
			defer conn.Close()
			stopClosing := context.AfterFunc(ctx, func() { _ = conn.Close() })
			defer stopClosing()
			opening, pipes, err := receiveFiles(conn)
			if err != nil {
				return
			}
			switch opening {
			case forRunnable:
				serveCommand(ctx, conn, tracker, pipes)
			case forGuest:
				serveGuest(ctx, conn, tracker)
			case forWatching:
				_, _ = io.Copy(io.Discard, conn) // This returns when the agent has ended.
				end()
			}
		})
	}
}

// receiveFiles reads what sendFiles has sent.
func receiveFiles(conn *net.UnixConn) (purpose, []int, error) {
	const maxFiles, bytesPerFile = 3, 4
	var opening [1]byte
	control := make([]byte, unix.CmsgSpace(maxFiles*bytesPerFile))
	_, length, _, _, err := conn.ReadMsgUnix(opening[:], control)
	if err != nil {
		return 0, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:length])
	if len(messages) == 0 {
		return purpose(opening[0]), nil, err
	}
	files, err := unix.ParseUnixRights(&messages[0])
	return purpose(opening[0]), files, err
}

// serveCommand runs the one command of a connection, and answers with how it ended.
func serveCommand(ctx context.Context, conn net.Conn, tracker *procs.Tracker, pipes []int) {
	in := gob.NewDecoder(conn)
	out := gob.NewEncoder(conn)
	killsBefore := OOMKills()
	var command Command
	group, process, err := startCommand(in, &command, tracker, pipes)
	for _, fd := range pipes {
		_ = unix.Close(fd)
	}
	// Errors in sending are ignored. They mean that the agent is gone, which awaitEnd notices too.
	if err != nil {
		_ = out.Encode(started{Error: err.Error()})
		return
	}
	pid, mark := process.Identity()
	_ = out.Encode(started{PID: pid, Mark: mark})

	err = awaitEnd(ctx, in, group, process, command.ShutdownGrace)
	result := Result{Status: syscall.WaitStatus(syscall.SIGKILL)}
	if err == nil || process.Exited() { // Otherwise it is stuck, and Status would block.
		result.Status = process.Status()
		result.Usage = process.Usage()
	}
	result.Usage.CPUTime = group.Close().CPUTime
	result.OOMKilled = OOMKills() > killsBefore
	result.MemoryLimit = MemoryLimit()
	if ctx.Err() == nil {
		_ = out.Encode(result)
	}
}

// startCommand reads a Command and starts it in a new group.
func startCommand(in *gob.Decoder, command *Command, tracker *procs.Tracker, pipes []int) (*procs.Group, *procs.Process, error) {
	group, err := newGroup(tracker)
	if err != nil {
		return nil, nil, err
	}
	if err := in.Decode(command); err != nil {
		group.Close()
		return nil, nil, err
	}
	process, err := command.start(group, pipes)
	if err != nil {
		group.Close()
		return nil, nil, err
	}
	return group, process, nil
}

// awaitEnd waits until a command exits or must be ended. Its daemons end with it, as they would in a container of its own.
func awaitEnd(ctx context.Context, in *gob.Decoder, group *procs.Group, process *procs.Process, shutdownGrace time.Duration) error {
	terminating := make(chan struct{})
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		followInstructions(in, group, sync.OnceFunc(func() { close(terminating) }))
	}()
	length := model.DefaultGracePeriod
	select {
	case <-process.Done():
		process.AwaitFilters(ctx)
	case <-terminating:
	case <-hungUp:
		length = shutdownGrace
	}
	select {
	case <-terminating:
		if ctx.Err() == nil {
			return group.Terminate(agentsGrace(ctx, hungUp, shutdownGrace))
		}
	default:
	}
	grace, release := context.WithTimeout(context.WithoutCancel(ctx), length)
	defer release()
	return group.Terminate(grace.Done())
}

// agentsGrace ends when the agent hangs up. If the end of the whole pod has cut the connection, it lasts for the time given.
func agentsGrace(ctx context.Context, hungUp <-chan struct{}, shutdownGrace time.Duration) <-chan struct{} {
	over := make(chan struct{})
	go func() {
		defer close(over)
		<-hungUp
		if ctx.Err() != nil {
			time.Sleep(shutdownGrace)
		}
	}()
	return over
}

// followInstructions does as the agent asks, until the agent stops sending.
func followInstructions(in *gob.Decoder, group *procs.Group, onTerminate func()) {
	for {
		var next instruction
		if err := in.Decode(&next); err != nil {
			return
		}
		switch next.Verb {
		case pause:
			group.Pause()
		case resume:
			group.Resume()
		case terminate:
			onTerminate()
		case sendSignal:
			group.Signal(next.Signal, next.PIDs)
		}
	}
}

func (c Command) start(group *procs.Group, pipes []int) (*procs.Process, error) {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	if c.Dir != "" {
		if err := os.MkdirAll(c.Dir, 0o755); err != nil {
			return nil, err
		}
	}
	env := c.environment()
	command := procs.Command{Dir: c.Dir, Files: []uintptr{stdin.Fd()}}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	for _, fd := range pipes {
		command.Files = append(command.Files, uintptr(fd))
	}
	program, err := lookPath(c.Args[0], env["PATH"])
	if err != nil {
		return nil, err
	}
	command.Args = append([]string{program}, c.Args[1:]...)
	process, err := group.Start(command)
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", program, err)
	}
	return process, nil
}

// environment lays the command's variables over the image's.
func (c Command) environment() map[string]string {
	env := ImageEnv()
	maps.Copy(env, c.Env)
	if c.Storage != nil {
		offerStorage(env, *c.Storage)
	}
	return env
}

// lookPath searches the command's PATH, where exec.LookPath would search this process's.
func lookPath(name, path string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(cmp.Or(dir, ".") + "/" + name); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("the image has no program %q on its PATH", name)
}
