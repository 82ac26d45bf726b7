package model

import "time"

// A job with a client timeout belongs to a program that waits for it somewhere else. The
// job lives for as long as that client renews it, and the client says how it has ended.

// The bounds of a job's client timeout.
const (
	MinClientTimeout = time.Second
	MaxClientTimeout = time.Hour
)

const (
	// CauseClientGone is why a job failed whose client has died or fallen silent.
	CauseClientGone Cause = "CLIENT_GONE"
	// StopClientGone stops a task of such a job. The engine records the end as CauseClientGone.
	StopClientGone StopReason = "CLIENT_GONE"
	// StopClientDone stops a task whose client needs it no more. The engine records the client's exit code as the task's.
	StopClientDone StopReason = "CLIENT_DONE"
)
