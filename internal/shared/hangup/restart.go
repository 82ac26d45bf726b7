//go:build unix

package hangup

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// ErrRestart is the cause with which SIGUSR2 ends the context of a server or an agent.
// It then exits, and leaves its tasks running for the next one.
var ErrRestart = errors.New("asked to exit for a restart")

// UntilSignalled returns a context that ends with the first signal to stop or to restart.
func UntilSignalled(parent context.Context) (context.Context, func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, append(StopSignals(), syscall.SIGUSR2)...)
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		defer signal.Stop(signals) // With the handler removed, a second signal to stop ends the process at once.
		select {
		case received := <-signals:
			if received == syscall.SIGUSR2 {
				cancel(ErrRestart)
			} else {
				cancel(nil)
			}
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
