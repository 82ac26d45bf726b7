package rig

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that a test has started. It ends with the test.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr buffer
	exited         chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Command returns a command whose environment has none of the tester's own settings.
func Command(program string, args ...string) *exec.Cmd {
	dependOnSources()
	cmd := exec.Command(program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), isTesterSetting)
	// A client must not find the data folder of a server that the tester runs.
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0", "CANDOR_DATA_DIR=/nonexistent")
	return cmd
}

func isTesterSetting(variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
	if name == "CANDOR_POSTGRES_BIN" { // The server needs this to find Postgres.
		return false
	}
	return strings.HasPrefix(name, "CANDOR_") || strings.HasPrefix(name, "GITHUB_") || strings.HasSuffix(name, "_PROXY")
}

// Launch starts a command.
func Launch(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Process.Wait reports the exit code.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		if strings.Contains(p.Stderr(), "DATA RACE") {
			t.Errorf("%s has a data race", cmd)
		}
		if t.Failed() && p.Stderr() != "" {
			t.Logf("%s said:\n%s", strings.Join(cmd.Args[1:min(len(cmd.Args), 4)], " "), p.Stderr())
		}
	})
	return p
}

// Stdout returns the process's standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the process's standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends the process a signal, if it still runs.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Wait returns once the process has ended. If that takes too long, it fails the test.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(waitTimeout):
		p.Signal(syscall.SIGQUIT)
		<-p.exited
		p.t.Fatalf("%s did not end:\n%s", p.cmd, p.Stderr())
	}
	return Result{p.Stdout(), p.Stderr(), p.cmd.ProcessState.ExitCode()}
}

// Stop sends SIGTERM, wakes the process if it is stopped, and waits for it.
func (p *Process) Stop() Result {
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	return p.Wait()
}

// Kill sends SIGKILL and waits for the process.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	return Launch(t, cmd).Wait()
}

// Alive reports whether a process, given by its id, still runs.
func Alive(pid string) bool { return !slices.Contains([]string{"Z", "X"}, State(pid)) }

// State returns the kernel's letter for a process's state: T if it is stopped, X if it is gone.
func State(pid string) string {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		return "X"
	}
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[0]
}
