// Package hangup says which signals end Candor's programs, and lets them honour nohup. It is internal to Candor.
package hangup

import (
	"os"
	"os/signal"
	"syscall"
)

// ignored is read at the start, because catching a signal makes Go forget that it was ignored.
var ignored = signal.Ignored(syscall.SIGHUP)

// StopSignals are the signals that ask this program to stop. SIGHUP is among them unless
// the program was started with that signal ignored.
func StopSignals() []os.Signal {
	if ignored {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}
