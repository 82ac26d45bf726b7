package server

import (
	"os"
	"runtime/debug"
)

// Go lets a heap grow to twice its live size before it collects. A large heap here is nearly all
// waiting jobs, which last, so half as much again is enough.
const gcPercent = 50

// tuneCollector sets the process's garbage collector up, unless GOGC has been set.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
