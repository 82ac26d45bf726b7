package record

import "github.com/candor-batch/candor/internal/model"

// Attempt is an attempt as users see it, with the fields that only the engine needs.
type Attempt struct {
	model.Attempt
	Job        int64
	NextRetry  int // the Retry of the attempt to follow, if State is PENDING
	NodeIndex  int
	Barrier    int // the last runnable index at which it waited, or NoBarrier
	Stopping   model.StopReason
	Prefetched bool // It was sent to its node early, and waits there for a slot.
	// FalseStarts is how often nodes have failed to start the task since it last used a retry.
	FalseStarts int
}

// NoBarrier is the Barrier of an attempt that has reached none.
const NoBarrier = -1

// ID names the attempt.
func (a *Attempt) ID() model.AttemptID {
	return model.AttemptID{Job: a.Job, Task: a.Task, Number: a.Number}
}
