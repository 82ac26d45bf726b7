//go:build linux

// Candor-server is the program behind `candor serve` and `candor restore`.
package main

import "github.com/candor-batch/candor/cmd/internal/program"

func main() {
	program.Main(serveCommand(), program.Agent.Elsewhere(), restoreCommand())
}
