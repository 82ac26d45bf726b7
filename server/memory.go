package server

import (
	"os"
	"runtime/debug"
)

// Go lets a heap grow to twice its live size before it collects. A large heap here is nearly all
// waiting jobs, which last, so a quarter more is enough.
const (
	gcPercent    = 25
	ballastBytes = 16 << 20
)

// ballast counts as live, so a small heap is collected about as seldom as by default. It is never
// touched, and so takes no memory.
var ballast []byte

// tuneCollector sets the process's garbage collector up, unless GOGC has been set.
func tuneCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	ballast = make([]byte, ballastBytes)
	debug.SetGCPercent(gcPercent)
}
