package runner

import (
	"context"
	"errors"

	"github.com/candor-batch/candor/internal/shared/stream"
)

// servePort connects a stream to a port on which the task listens.
func (a *Attempt) servePort(context.Context, stream.Request, *stream.Conn) error {
	return errors.New("this node forwards no ports")
}
