package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// command returns a command that runs the agent's program in a session of its own.
// It goes through the open file, because an upgrade may have given its name to another.
func (n *Node) command(args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/fd/3", ExtraFiles: []*os.File{n.Program},
		Args: append([]string{"candor"}, args...), Env: slices.DeleteFunc(os.Environ(), isServerVariable),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

// isServerVariable picks the variables that may hold the server's credentials, which tasks must not inherit.
func isServerVariable(variable string) bool {
	return strings.HasPrefix(variable, "CANDOR_") || strings.HasPrefix(variable, "PG") || strings.HasPrefix(variable, "GOOGLE_APPLICATION_CREDENTIALS=")
}

// unattended runs `candor-agent unattended` on the node's folder, and returns the line that it prints.
func (n *Node) unattended(action string) (string, error) {
	folder := string(n.agentFolder())
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return "", nil // No agent has ever run here.
	}
	var complaint strings.Builder
	cmd := n.command("unattended", action, folder)
	cmd.Stderr = &complaint
	line, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("deal with the tasks that are left on the local node: %w: %s", err, strings.TrimSpace(complaint.String()))
	}
	return strings.TrimSpace(string(line)), nil
}
