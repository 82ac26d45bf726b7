package runner

import (
	"context"
	"errors"

	"github.com/candor-batch/candor/internal/shared/stream"
)

// serveStepStream answers a client that starts a step from outside the job's nodes.
func (a *Attempt) serveStepStream(context.Context, *stream.Conn) error {
	return errors.New("the task has no steps")
}
