package record

import "github.com/candor-batch/candor/internal/model"

// JobEvent is a new status event of a job.
type JobEvent struct {
	Job int64
	model.Event
}
