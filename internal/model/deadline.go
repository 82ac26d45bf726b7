package model

import "time"

const (
	// CauseDeadline is why a job failed that could not end by its deadline.
	CauseDeadline Cause = "DEADLINE"
	// StopDeadline stops a task that still runs at its job's deadline. The engine records the end as CauseDeadline.
	StopDeadline StopReason = "DEADLINE"
)

// LatestStart is the last moment at which a task of a job with a deadline may start. A queue's time limit
// says nothing of how long the job needs, so only the job's own counts.
func (d *Demand) LatestStart() time.Time { return d.Deadline.Add(-time.Duration(d.MaxRunDuration)) }
