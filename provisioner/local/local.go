// Package local runs the server's own machine as a node. It is internal to Candor.
//
// The node is `candor agent` in a session of its own, so that it
// outlives a crash of the server. The next server adopts it.
package local

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/gofrs/flock"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/hangup"
)

// Node is the local node of one data folder.
type Node struct {
	Program *os.File    // candor-agent
	Folder  datadir.Dir // an absolute path
	Name    string
	// StorageDir is the server's folder for the projects' own buckets.
	StorageDir string
	Flags      []string // further flags of `candor agent`
	Logger     *slog.Logger
}

// Run keeps the agent running until ctx ends, and then stops it. Its tasks run on if the
// cause of that is hangup.ErrRestart. If the agent exits before joined is closed, its settings are at fault, and Run says why.
func (n *Node) Run(ctx context.Context, joined <-chan struct{}) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 50 * time.Millisecond
	pause.MaxInterval = 10 * time.Second
	for {
		began := time.Now()
		p, err := n.adoptOrLaunch()
		if err != nil {
			return fmt.Errorf("start the local node: %w", err)
		}
		select {
		case <-ctx.Done():
			return n.end(ctx, p)
		case <-p.exited:
		}
		select {
		case <-joined:
			n.Logger.Error("the local node's agent has exited and is started again", "log", n.Folder.Path(datadir.NodeLog))
		default:
			if !p.adopted {
				return fmt.Errorf("the local node did not start: %s", n.lastLogLine())
			}
		}
		if time.Since(began) > time.Minute {
			pause.Reset()
		}
		select {
		case <-ctx.Done():
			return n.end(ctx, nil)
		case <-time.After(pause.NextBackOff()):
		}
	}
}

// Retire stops the agent and the tasks that an earlier server has left behind. A server without a local node calls it.
func (n *Node) Retire() error {
	if p := n.adopt(); p != nil {
		return n.stop(p)
	}
	name, err := n.unattended("node")
	if err != nil {
		return err
	}
	if name == "" {
		return n.stop(nil)
	}
	n.Name = name
	// Only an agent can tell the server to requeue the tasks.
	p, err := n.launch()
	if err != nil {
		return errors.Join(err, n.stop(nil))
	}
	n.awaitStart(p)
	return n.stop(p)
}

// awaitStart waits until a new agent has exited or has published its id, by when it handles signals.
func (n *Node) awaitStart(p *process) {
	for n.agentPID() != p.Pid {
		select {
		case <-p.exited:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (n *Node) agentFolder() datadir.Dir { return datadir.Dir(n.Folder.Path(datadir.LocalNode)) }

// agentPID returns the id of the latest agent's process, or 0 if there has been none.
func (n *Node) agentPID() int {
	text, _ := n.agentFolder().Read(datadir.AgentPID)
	pid, _ := strconv.Atoi(text)
	return pid
}

// end ends the agent, if there is one, as the cause of ctx's end demands.
func (n *Node) end(ctx context.Context, p *process) error {
	if !errors.Is(context.Cause(ctx), hangup.ErrRestart) {
		return n.stop(p)
	}
	if p != nil && !p.exitsOn(syscall.SIGUSR2, restartTimeout) {
		n.Logger.Warn("the local node's agent has not exited, and is left for the next server to adopt")
	}
	return nil
}

// stop ends the agent, if there is one, and all tasks.
func (n *Node) stop(p *process) error {
	if p != nil && !p.exitsOn(syscall.SIGTERM, stopTimeout) {
		return errors.Join(fmt.Errorf("the local node did not stop within %v, and is killed", stopTimeout), p.Kill())
	}
	// Tasks are left only if no agent was there to stop them.
	_, err := n.unattended("stop")
	return err
}

type process struct {
	*os.Process
	exited  chan struct{}
	adopted bool
}

const (
	// stopTimeout covers the tasks' grace and the agent's last reports.
	stopTimeout    = model.MaxShutdownGracePeriod + 20*time.Second
	restartTimeout = 10 * time.Second
)

// exitsOn sends the agent a signal, and reports whether it exits in time.
func (p *process) exitsOn(signal syscall.Signal, timeout time.Duration) bool {
	// A stopped agent must be continued to hear the signal. Both calls fail if it has exited already.
	_ = p.Signal(signal)
	_ = p.Signal(syscall.SIGCONT)
	select {
	case <-p.exited:
		return true
	case <-time.After(timeout):
		return false
	}
}

func (n *Node) arguments() []string {
	return append([]string{
		"agent", "--server", "unix:" + n.Folder.Path(datadir.NodeSocket), "--name", n.Name, "--data-dir", n.Folder.Path(datadir.LocalNode),
		"--token", "none", // Only the server's user can open the socket, so no token is needed.
		"--storage-dir", n.StorageDir,
	}, n.Flags...)
}

func (n *Node) adoptOrLaunch() (*process, error) {
	p := n.adopt()
	if p == nil {
		return n.launch()
	}
	n.Logger.Info("adopted the local node of an earlier server", "pid", p.Pid)
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.Pid)) // It may be exiting.
	if !strings.HasSuffix(string(command), strings.Join(n.arguments(), "\x00")+"\x00") {
		n.Logger.Warn("the local node keeps its earlier settings; to apply the new ones while its tasks run on, send the server SIGUSR2 and start it again")
	}
	return p, nil
}

// adopt finds the agent of an earlier server, or returns nil. It goes by the lock that the agent
// holds, because a process id alone may have been reused.
func (n *Node) adopt() *process {
	lock := flock.New(n.agentFolder().Path(datadir.AgentPID), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	pid := n.agentPID()
	if err != nil || free || pid <= 0 {
		_ = lock.Close()
		return nil
	}
	found, _ := os.FindProcess(pid) // never fails on Unix
	p := &process{Process: found, exited: make(chan struct{}), adopted: true}
	go func() {
		_ = lock.RLock() // This blocks until the agent has exited.
		_ = lock.Close()
		close(p.exited)
	}()
	return p
}

func (n *Node) launch() (*process, error) {
	if n.StorageDir != "" {
		if err := os.MkdirAll(n.StorageDir, 0o700); err != nil {
			return nil, err
		}
	}
	_ = os.Rename(n.Folder.Path(datadir.NodeLog), n.Folder.Path(datadir.NodeLog+".1")) // There is no log the first time.
	log, err := os.OpenFile(n.Folder.Path(datadir.NodeLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := n.command(n.arguments()...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Its log says more than its exit code.
		close(p.exited)
	}()
	return p, nil
}

func (n *Node) lastLogLine() string {
	log, err := n.Folder.Read(datadir.NodeLog)
	if err != nil {
		return err.Error()
	}
	return strings.TrimPrefix(log[strings.LastIndexByte(log, '\n')+1:], "candor: ")
}
