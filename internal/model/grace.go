package model

import "time"

// A grace period is the time from SIGTERM to SIGKILL when a task is stopped.
const (
	DefaultGracePeriod = 2 * time.Second
	// PreemptionGracePeriod is the default for a task that is preempted. It leaves time for a checkpoint.
	PreemptionGracePeriod = 30 * time.Second
	// ScriptGracePeriod is the default of sbatch's jobs, as Slurm's KillWait is.
	ScriptGracePeriod = 30 * time.Second

	// MaxGracePeriod bounds how long a job can keep its resources after it has been told to end.
	MaxGracePeriod = time.Hour
	// MaxPreemptionGracePeriod bounds how long a job can keep a more urgent one waiting.
	MaxPreemptionGracePeriod = 5 * time.Minute
	// MaxShutdownGracePeriod bounds the grace period when the task's node shuts down.
	MaxShutdownGracePeriod = time.Minute
)

// GracePeriod returns the grace period of a task, given its job's own setting. The reason is empty if the task has timed out.
func GracePeriod(own *Duration, reason StopReason) time.Duration {
	if own == nil && reason == StopPreempted {
		return PreemptionGracePeriod
	}
	if own == nil {
		return DefaultGracePeriod
	}
	limit := MaxGracePeriod
	switch reason {
	case StopPreempted:
		limit = MaxPreemptionGracePeriod
	case StopShutdown:
		limit = MaxShutdownGracePeriod
	case StopStale: // The task may already run elsewhere.
		limit = DefaultGracePeriod
	}
	return min(time.Duration(*own), limit)
}
