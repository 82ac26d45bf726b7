package runner

import (
	"context"
	"errors"

	"github.com/candor-batch/candor/internal/shared/stream"
)

// serveExec runs a client's command inside the task.
func (a *Attempt) serveExec(context.Context, stream.Exec, *stream.Conn) error {
	return errors.New("this node cannot run commands inside a task")
}
