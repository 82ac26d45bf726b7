package explain

import (
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// MissedDeadline is the verdict on a job whose waiting tasks could no longer end in time.
func MissedDeadline(d *model.Demand) string {
	if d.MaxRunDuration == 0 {
		return "it was still waiting at its deadline, " + exactTime(d.Deadline)
	}
	return fmt.Sprintf("it was still waiting when its time limit of %s no longer fitted before its deadline, %s", d.MaxRunDuration.Exact(), exactTime(d.Deadline))
}

// StoppedAtDeadline is the detail of an attempt that ran until its job's deadline.
func StoppedAtDeadline(d *model.Demand) string {
	return "the task was stopped at the job's deadline, " + exactTime(d.Deadline)
}

// WarnOfDeadline tells the reader of a waiting job's explanation how long the job may wait.
func (s Subject) WarnOfDeadline(e *model.Explanation) {
	if s.Demand.Deadline.IsZero() || len(e.Blockers) == 0 {
		return
	}
	latest := s.Demand.LatestStart()
	e.Summary += " What has not started by " + exactTime(latest) + " will miss the deadline, and is given up then."
	if e.Estimate != nil && e.Estimate.StartTime.After(latest) {
		e.Estimate = &model.Estimate{Message: "It is not expected to start in time for its deadline."}
	}
}

func exactTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 MST") }
