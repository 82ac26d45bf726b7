package main

import (
	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/agent"
)

// daemons returns the commands that exist only on Linux. In a process that was started as
// one of the agent's helpers, it does the helper's work instead and never returns.
func daemons() []*cobra.Command {
	agent.RunHelper()
	return []*cobra.Command{serveCommand(), agentCommand(), podCommand(), restoreCommand()}
}
