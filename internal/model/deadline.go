package model

const (
	// CauseDeadline is why a job failed that could not end by its deadline.
	CauseDeadline Cause = "DEADLINE"
	// StopDeadline stops a task that still runs at its job's deadline. The engine records the end as CauseDeadline.
	StopDeadline StopReason = "DEADLINE"
)
