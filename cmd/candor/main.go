// Candor is a batch service that says why a job waits or fails. This one program
// is its server, its agent and its client. Outside Linux it is the client alone.
package main

import (
	"os"
	"runtime/debug"

	"github.com/candor-batch/candor/internal/client/cli"
)

func main() {
	// A client command is over before collecting its garbage would pay. The daemons set this back.
	usualGCPercent = debug.SetGCPercent(800)
	os.Exit(cli.Main(os.Args, daemons()...))
}

var usualGCPercent int
