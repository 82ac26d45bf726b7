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
	// MaxShutdownGracePeriod bounds the grace period when the task's node shuts down.
	MaxShutdownGracePeriod = time.Minute
)

// GraceFor is the grace period of a task that the server stops for a reason.
func (d *Demand) GraceFor(reason StopReason) time.Duration {
	switch {
	case d.GracePeriod != nil:
		return time.Duration(*d.GracePeriod)
	case reason == StopPreempted:
		return PreemptionGracePeriod
	}
	return DefaultGracePeriod
}
