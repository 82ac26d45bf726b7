package record

import (
	"cmp"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Attempt is an attempt with the fields that only the server needs. The State of a task's latest attempt
// is the task's, so it changes when the task is run again or is cancelled while it waits.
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
	// EndedAs is the State that the attempt ended with, if that has changed since.
	EndedAs model.TaskState
	// Rerun is set if the attempt had ended its task, and someone had the task run again.
	Rerun *Rerun
	// Amendments is nil for nearly all attempts. It is replaced, and never changed in place.
	Amendments *Amendments
}

// Rerun says who had a task of a finished job run again, and when.
type Rerun struct {
	By   string    `json:"by"`
	Time time.Time `json:"time"`
}

// Shown is the attempt as users see it, which does not change once it has ended.
func (a *Attempt) Shown() model.Attempt {
	shown := a.Attempt
	shown.State = cmp.Or(a.EndedAs, a.State)
	return shown
}

// NoBarrier is the Barrier of an attempt that has reached none.
const NoBarrier = -1

// ID names the attempt.
func (a *Attempt) ID() model.AttemptID {
	return model.AttemptID{Job: a.Job, Task: a.Task, Number: a.Number}
}
