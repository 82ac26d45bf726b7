package state

import (
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
)

// deadlineAlarm is when keepDeadline next has something to do. It is zero for never.
func (j *job) deadlineAlarm() time.Time {
	d := j.demand()
	switch {
	case d.Deadline.IsZero() || j.pastDeadline:
		return time.Time{}
	case j.Tasks.Pending > 0:
		return d.LatestStart().Add(time.Nanosecond)
	}
	return d.Deadline.Add(time.Nanosecond)
}

// keepDeadline gives up the tasks that could no longer end in time, and stops those that still run at the deadline.
func (m *Machine) keepDeadline(j *job) {
	d := j.demand()
	if d.Deadline.IsZero() {
		return
	}
	if j.Tasks.Pending > 0 && m.now.After(d.LatestStart()) {
		j.Cause = model.CauseDeadline // It replaces a task's failure, which would not say why the others did not run.
		j.Failure = explain.MissedDeadline(d)
		m.abandon(j)
	}
	if !j.pastDeadline && m.now.After(d.Deadline) {
		j.pastDeadline = true
		m.stopAll(j, model.StopDeadline)
	}
	m.setAlarm(j)
}
