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

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/model"
)

// A connection to a sidecar begins with one byte. Alone, that makes it the agent's
// lifeline. With the two output pipes attached, a Command follows, which is answered
// by started and later by Result; meanwhile each further value pauses or resumes.
// Closing the connection's sending side ends the command.

// Command is what a container runnable starts.
type Command struct {
	Args []string
	Env  map[string]string // over the image's
	Dir  string            // "" for the image's
}

type started struct {
	PID   int
	Mark  uint64
	Error string
}

// Result is how a Command ended.
type Result struct {
	Status      syscall.WaitStatus
	Usage       model.Usage
	OOMKilled   bool
	MemoryLimit int64 // in bytes
}

// address is in the abstract namespace, which belongs to the pod's network.
func address(sidecar int) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprint("@candor-sidecar-", sidecar)}
}

// Serve runs commands in this container until ctx or the agent ends.
func Serve(ctx context.Context, sidecar int) error {
	listener, err := net.ListenUnix("unix", address(sidecar))
	if err != nil {
		return err
	}
	tracker := procs.Open(uint32(sidecar)+1, cgroup.Discover())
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
		} else if err != nil {
			return err
		}
		handlers.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			switch pipes, err := receiveFiles(conn); {
			case err != nil:
			case len(pipes) == 0:
				_, _ = io.Copy(io.Discard, conn)
				end()
			default:
				serveCommand(ctx, conn, tracker, pipes)
			}
		})
	}
}

func receiveFiles(conn *net.UnixConn) ([]int, error) {
	control := make([]byte, unix.CmsgSpace(2*4))
	_, length, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:length])
	if len(messages) == 0 {
		return nil, err
	}
	return unix.ParseUnixRights(&messages[0])
}

func serveCommand(ctx context.Context, conn net.Conn, tracker *procs.Tracker, pipes []int) {
	in, out, killsBefore := gob.NewDecoder(conn), gob.NewEncoder(conn), OOMKills()
	var command Command
	var process *procs.Process
	group, err := tracker.NewGroup(0)
	if err == nil {
		if err = in.Decode(&command); err == nil {
			process, err = command.start(group, pipes)
		}
		if err != nil {
			group.Close()
		}
	}
	for _, fd := range pipes {
		_ = unix.Close(fd)
	}
	// A failed answer means that the agent is gone, which the reader below learns too.
	if err != nil {
		_ = out.Encode(started{Error: err.Error()})
		return
	}
	pid, mark := process.Identity()
	_ = out.Encode(started{PID: pid, Mark: mark})

	unwanted := make(chan struct{})
	go func() {
		defer close(unwanted)
		for paused := false; in.Decode(&paused) == nil; {
			if paused {
				group.Pause()
			} else {
				group.Resume()
			}
		}
	}()
	select {
	case <-process.Done():
		process.AwaitFilters(ctx)
	case <-unwanted:
	}
	result := Result{Status: syscall.WaitStatus(syscall.SIGKILL)}
	if group.Terminate() == nil || process.Exited() { // as in a container of its own, its daemons end with it
		result.Status = process.Status()
	}
	result.Usage, result.OOMKilled, result.MemoryLimit = group.Close(), OOMKills() > killsBefore, MemoryLimit()
	if ctx.Err() == nil {
		_ = out.Encode(result)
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
	env, command := ImageEnv(), procs.Command{Dir: c.Dir, Files: []uintptr{stdin.Fd()}}
	maps.Copy(env, c.Env)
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
