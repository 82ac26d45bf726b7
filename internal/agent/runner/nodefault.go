package runner

import (
	"errors"
	"strings"
	"syscall"

	"github.com/candor-batch/candor/internal/agent/container"
)

// nodeFault is an error that any task would have met on this node.
type nodeFault struct{ error }

func (f nodeFault) Unwrap() error { return f.error }

// isNodeFault reports whether a launch failed through no fault of its task.
func (a *Attempt) isNodeFault(err error) bool {
	if _, marked := errors.AsType[nodeFault](err); marked {
		return true
	}
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) {
		return true
	}
	// The container engine passes this error on as text.
	if !strings.Contains(err.Error(), syscall.ENOSPC.Error()) {
		return false
	}
	// A failed pull frees its room again. Any other full disk may be one that the job has named.
	_, isPull := errors.AsType[*container.PullError](err)
	return isPull || a.node.DiskFault() != ""
}
