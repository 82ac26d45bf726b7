package connect

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

// helper is a shell that waits for the end of its input. That comes when it is dismissed, or when this process is killed.
type helper struct {
	cmd   *exec.Cmd
	input io.Closer
}

// startHelper returns nil if no shell can be started, as in a bare container. The command runs all the same.
func startHelper(attributes *syscall.SysProcAttr, script string, args ...string) *helper {
	cmd := exec.Command(shell, append([]string{"-c", script, "candor-connect"}, args...)...)
	cmd.SysProcAttr = attributes
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return nil
	}
	return &helper{cmd: cmd, input: input}
}

// dismiss waits for the helper to end, and returns the signal that had killed it, if any.
func (h *helper) dismiss() os.Signal {
	if h == nil {
		return nil
	}
	_ = h.input.Close()
	_ = h.cmd.Wait() // The state says how it ended.
	if h.cmd.ProcessState == nil {
		return nil
	}
	return h.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal()
}

// startCleaner starts a helper that removes the folder even after SIGKILL, since the copies of
// the user's settings may hold keys. In a session of its own, it outlives the process group.
func startCleaner(folder string) *helper {
	return startHelper(&syscall.SysProcAttr{Setsid: true}, `read -r _; exec rm -rf -- "$1"`, folder)
}

// startWitness starts a helper that dies of any signal that is sent to this whole process group.
// Go does not tell who sent a signal, so nothing else can tell Ctrl-C from `kill -INT`.
func startWitness() *helper { return startHelper(nil, "ulimit -c 0; exec cat") }
