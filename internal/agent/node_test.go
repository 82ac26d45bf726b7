package agent

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/candor-batch/candor/internal/agent/supervisor"
	"github.com/candor-batch/candor/internal/shared/datadir"
)

// node is an agent in a process of its own.
type node struct {
	t      testing.TB
	config Config
	// wrapper is a shell script that ends by running "$@".
	wrapper string
	env     []string
	user    *syscall.Credential

	cmd    *exec.Cmd
	output string
	exited chan struct{}
}

func newNode(t testing.TB, s *server) *node {
	return &node{t: t, config: Config{Server: s.url, Token: joinToken, Name: "node-1", DataDir: t.TempDir()},
		wrapper: `exec "$@"`, env: []string{"DOCKER_HOST=unix://" + filepath.Join(t.TempDir(), "none")}}
}

// connect starts a server and a node, after applying the changes to their setup.
func connect(t testing.TB, changes ...func(*server, *node)) (*server, *node) {
	t.Helper()
	s := newServer(t)
	n := newNode(t, s)
	for _, change := range changes {
		change(s, n)
	}
	n.start()
	s.awaitHello(1)
	return s, n
}

func (n *node) start() *node {
	n.t.Helper()
	config, err := json.Marshal(n.config)
	check(n.t, err)
	output, err := os.CreateTemp(n.t.TempDir(), "")
	check(n.t, err)
	defer output.Close()
	program, err := os.Open(os.Args[0]) // The node's user may not be able to enter the program's folder.
	check(n.t, err)
	defer program.Close()
	cmd := exec.Command("/bin/sh", "-c", n.wrapper, "sh", "/proc/self/fd/0")
	cmd.Stdin = program
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: n.user}
	cmd.Env = append(append(os.Environ(), n.env...), configVariable+"="+string(config))
	cmd.Stdout, cmd.Stderr = output, output
	check(n.t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	n.cmd = cmd
	n.output = output.Name()
	n.exited = exited
	run := *n
	n.t.Cleanup(func() {
		run.signal(syscall.SIGCONT)
		run.signal(syscall.SIGTERM)
		_, said := run.wait()
		check(n.t, StopTasks(context.Background(), datadir.Dir(run.config.DataDir)))
		if n.t.Failed() || strings.Contains(said, "DATA RACE") || strings.Contains(said, "panic") {
			n.t.Errorf("the agent said:\n%s", said)
		}
	})
	return n
}

func (n *node) signal(signal syscall.Signal) { _ = n.cmd.Process.Signal(signal) }

func (n *node) said() string {
	text, _ := os.ReadFile(n.output)
	return string(text)
}

func (n *node) wait() (exitCode int, said string) {
	n.t.Helper()
	select {
	case <-n.exited:
	case <-time.After(testTimeout):
		n.signal(syscall.SIGQUIT)
		<-n.exited
		n.t.Error("the agent did not exit")
	}
	return n.cmd.ProcessState.ExitCode(), n.said()
}

func (n *node) failsWith(text string) {
	n.t.Helper()
	code, said := n.wait()
	equal(n.t, code, 1)
	contains(n.t, said, text)
}

func (n *node) stop() {
	n.t.Helper()
	n.signal(syscall.SIGTERM)
	code, _ := n.wait()
	equal(n.t, code, 0)
}

func (n *node) kill() {
	n.t.Helper()
	n.signal(syscall.SIGKILL)
	n.wait()
}

// supervisors lists the ids of the node's living supervisors.
func (n *node) supervisors() (pids []int) {
	processes, _ := procfs.AllProcs()
	for _, p := range processes {
		args, _ := p.CmdLine()
		if len(args) == 2 && args[0] == supervisor.ProcessName && strings.HasPrefix(args[1], n.config.DataDir+"/") {
			pids = append(pids, p.PID)
		}
	}
	// A child that has yet to exec has the same arguments.
	return slices.DeleteFunc(slices.Clone(pids), func(pid int) bool {
		process, _ := procfs.NewProc(pid)
		stat, err := process.Stat()
		return err != nil || slices.Contains(pids, stat.PPID)
	})
}

// supervisor waits until the node has exactly one supervisor, and returns its id.
func (n *node) supervisor() (pid int) {
	n.t.Helper()
	var pids []int
	eventually(n.t, "one supervisor", func() bool {
		pids = n.supervisors()
		return len(pids) == 1
	})
	return pids[0]
}

func (n *node) hasSpooled(text string) bool {
	paths, _ := filepath.Glob(filepath.Join(n.config.DataDir, spoolDir, "*"))
	return slices.ContainsFunc(paths, func(path string) bool {
		data, _ := os.ReadFile(path)
		return strings.Contains(string(data), text)
	})
}

// The entries of the data folder that tests put on disks of their own.
const (
	workDir  = "work"
	spoolDir = "spool"
)

const nobody = 65534

// unprivileged makes the node run as nobody if the test runs as root. Otherwise it changes nothing.
func unprivileged(_ *server, n *node) {
	if os.Geteuid() != 0 {
		return
	}
	n.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	n.config.DataDir = openDir(n.t)
}

// openDir returns a temporary folder that any user can reach and write to.
func openDir(t testing.TB) string {
	dir := t.TempDir()
	check(t, errors.Join(os.Chmod(filepath.Dir(dir), 0o711), os.Chmod(dir, 0o777)))
	return dir
}
