// Candor is a batch service that says why a job waits or fails. This one program
// is its server, its agent and its client. Outside Linux it is the client alone.
package main

import (
	"os"
	"runtime/debug"

	"github.com/candor-batch/candor/internal/client/cli"
)

// usualGCPercent is the garbage collector's setting from before main changed it.
var usualGCPercent int

func main() {
	commands := daemons()
	// A client command ends so soon that collecting garbage would only slow it down.
	// The server and the agent restore the usual setting.
	usualGCPercent = debug.SetGCPercent(800)
	os.Exit(cli.Main(os.Args, commands...))
}
