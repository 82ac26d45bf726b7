package slurm

import (
	"cmp"
	"time"
)

func (j *job) submitted() time.Time { return time.Unix(j.Created, 0) }

// eligible is the time from which the job could start, or zero if it cannot yet.
func (j *job) eligible() time.Time {
	mayNotStart := j.Held || len(j.Awaits) > 0 || j.reason == "JobArrayTaskLimit"
	switch {
	case j.state == pending && mayNotStart:
		return time.Time{}
	case j.BeginTime.After(j.submitted()):
		return j.BeginTime
	}
	return j.submitted()
}

func (j *job) timeLimit() time.Duration { return time.Duration(j.TimeLimit) }

func (j *job) elapsed() time.Duration {
	if j.state == pending || j.start.IsZero() {
		return 0
	}
	return max(0, cmp.Or(j.end, j.session.now).Sub(j.start)).Truncate(time.Second)
}

// expectedStart is the real start, or an estimate if one has been asked for, or else the job's begin time.
func (j *job) expectedStart() time.Time {
	if j.start.IsZero() && j.BeginTime.After(j.session.now) {
		return j.BeginTime
	}
	return j.start
}

func (j *job) expectedEnd() time.Time {
	if j.end.IsZero() && !j.expectedStart().IsZero() && j.TimeLimit > 0 {
		return j.expectedStart().Add(j.timeLimit())
	}
	return j.end
}

// lastEvaluated is now for a waiting job, as each pass of the scheduler covers them all.
func (j *job) lastEvaluated() time.Time {
	if j.state == pending {
		return j.session.now
	}
	return j.start
}
