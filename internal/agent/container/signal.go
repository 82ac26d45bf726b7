package container

import (
	"context"
	"strconv"
	"syscall"
)

// Signal sends a signal to the container's first process. It does nothing to one that has ended.
func (c *Container) Signal(ctx context.Context, signal syscall.Signal) error {
	if signal == syscall.SIGKILL {
		return c.Kill(ctx)
	}
	return c.signal(ctx, strconv.Itoa(int(signal)))
}
