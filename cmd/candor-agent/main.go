//go:build linux

// Candor-agent is the program behind `candor agent`. It is the only file that a VM or a pod
// downloads, so it also has the client's commands, which tasks need.
package main

import (
	"github.com/candor-batch/candor/cmd/internal/program"
	"github.com/candor-batch/candor/internal/agent"
)

func main() {
	agent.RunHelper() // This does not return in a process that was started as one of the agent's helpers.
	program.Main(program.Serve.Elsewhere(), agentCommand(), program.Restore.Elsewhere(), podCommand(), unattendedCommand())
}
