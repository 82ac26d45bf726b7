// Package program has what Candor's three programs share. Each offers every command,
// and becomes one of the others for a command that it does not have itself.
package program

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/cli"
)

// usualGCPercent is the garbage collector's setting from before Main changed it.
var usualGCPercent int

// Main runs one of the client's commands or of the given ones, and exits. Outside Linux there are only the client's.
func Main(daemons ...*cobra.Command) {
	if runtime.GOOS != "linux" {
		daemons = nil
	}
	// A client command ends so soon that collecting garbage would only slow it down.
	// The server and the agent restore the usual setting.
	usualGCPercent = debug.SetGCPercent(800)
	os.Exit(cli.Main(os.Args, daemons...))
}
