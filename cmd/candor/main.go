// Candor is a batch service that says why a job waits or fails. This program is its client.
// For serve, restore and agent it becomes candor-server or candor-agent, from its own folder.
package main

import "github.com/candor-batch/candor/cmd/internal/program"

func main() {
	program.Main(program.Serve.Elsewhere(), program.Agent.Elsewhere(), program.Restore.Elsewhere())
}
