package state

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

const (
	// maxReviewed keeps a review from making a commit large.
	maxReviewed = 500
	// maxWaitEvents keeps a job whose reason flickers from filling its history.
	maxWaitEvents = 50
)

// history is what a job's recorded waits are made from.
type history struct {
	found  []sched.Blocker // These are the scheduler's blockers, as last recorded.
	ofPool []model.Blocker // These are the pool's, as last recorded.
	// inherited has the waits that an earlier term left open, until this one has examined the job.
	inherited []model.Wait
	began     time.Time // This is when this term first saw the job.
	since     time.Time // This is when the blockers began that it had then.
}

// ReviewDue reports whether the blockers on record may be out of date. A review is of use
// only when a pass would start nothing.
func (m *Machine) ReviewDue() bool { return !m.needsPass && m.cluster.ReviewDue() }

// Review brings the recorded blockers of some jobs up to date, and says of how many.
func (m *Machine) Review(now time.Time) (reviewed int) {
	m.setTime(now)
	if !m.ReviewDue() {
		return 0
	}
	all := m.cluster.Review(now, maxReviewed)
	for _, found := range all {
		m.recordWaits(m.jobs[found.Job.Number], found.Blockers)
	}
	return len(all)
}

// recordWaits notes which blockers have begun and ended. It writes nothing if only their
// numbers have moved.
func (m *Machine) recordWaits(j *job, found []sched.Blocker) {
	var kinds []model.Wait
	for _, b := range found {
		kinds = append(kinds, model.Wait{Code: b.Code, Resource: b.Resource})
	}
	for _, b := range j.poolBlockers() {
		kinds = append(kinds, model.Wait{Code: b.Code, Resource: b.Resource})
	}
	ended := j.endWaits(kinds, m.now)
	begun := j.beginWaits(kinds, m.now)
	if !ended && !begun {
		return
	}
	m.markJob(j)
	if len(kinds) == 0 {
		j.Reason = ""
		return
	}
	subject := m.subject(j, false)
	worded := append(subject.Blockers(found), subject.OfPool(j.poolBlockers())...)
	j.Reason = string(explain.Chief(worded).Code)
	if j.countWaits() <= maxWaitEvents {
		m.addEvent(j, model.EventOperationalInfo, subject.WaitEvent(found, worded))
	}
}

// countWaits is how often a blocker has begun to hold the job.
func (j *job) countWaits() int {
	count := 0
	for _, w := range j.Waits {
		count += w.Count
	}
	return count
}

func isSameKind(a, b model.Wait) bool { return a.Code == b.Code && a.Resource == b.Resource }

// endWaits closes the open waits that are not among the current ones.
func (j *job) endWaits(current []model.Wait, now time.Time) (ended bool) {
	for i, w := range j.Waits {
		goesOn := slices.ContainsFunc(current, func(kind model.Wait) bool { return isSameKind(kind, w.Wait) })
		if w.Open && !goesOn {
			j.Waits[i] = record.Wait{Wait: w.Until(now)}
			ended = true
		}
	}
	return ended
}

// beginWaits opens those of the current waits that are not open yet.
func (j *job) beginWaits(current []model.Wait, now time.Time) (begun bool) {
	for _, kind := range current {
		at := slices.IndexFunc(j.Waits, func(w record.Wait) bool { return isSameKind(kind, w.Wait) })
		if at < 0 {
			at = len(j.Waits)
			kind.FirstTime = now
			j.Waits = append(j.Waits, record.Wait{Wait: kind})
		}
		if w := &j.Waits[at]; !w.Open {
			w.Open = true
			w.LastTime = now
			w.Count++
			begun = true
		}
	}
	return begun
}
