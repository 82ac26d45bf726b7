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

// ClientEnd is how a job's client has ended. The zero value says that it has died.
type ClientEnd struct {
	// ExitCode becomes that of the job's running tasks.
	ExitCode *int `json:"exitCode,omitempty"`
	// Signal has killed the client's command, which the exit code alone would not tell.
	Signal Signal `json:"signal,omitempty"`
}
