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

// NoteChanges dates this turn's changes for the jobs' histories. It is cheap, and is for every
// turn, whether or not a review follows.
func (m *Machine) NoteChanges(now time.Time) {
	m.setTime(now)
	for _, j := range m.cluster.Updated(now) {
		m.turn.reviewed = append(m.turn.reviewed, m.jobs[j.Number])
	}
}

// ReviewDue reports whether the blockers on record may be out of date. A review waits, though not
// for long, until a pass would start nothing.
func (m *Machine) ReviewDue() bool {
	return m.cluster.ReviewDue() && (!m.needsPass || m.cluster.ReviewOverdue(m.now))
}

// ReviewUrgent reports whether the next review should not be put off. The cluster file has
// changed, and may change back before a late review would notice.
func (m *Machine) ReviewUrgent() bool { return m.cluster.ReviewUrgent() }

// Review examines some of the waiting jobs, and says of how many the record may change.
func (m *Machine) Review(now time.Time) (reviewed int) {
	m.setTime(now)
	if !m.ReviewDue() {
		return 0
	}
	all := m.cluster.Review(now, maxReviewed)
	for _, found := range all {
		m.turn.reviewed = append(m.turn.reviewed, m.jobs[found.Job.Number])
	}
	return len(all)
}

// HasRecords reports whether EndTurn may write some job's blockers.
func (m *Machine) HasRecords() bool { return len(m.turn.reviewed) > 0 }

// PutOffRecords leaves the writing of blockers to the next turn, unless this one has changed a job
// anyway. The findings keep their dates, so the histories will say the same.
func (m *Machine) PutOffRecords() { m.turn.putsOffRecords = len(m.turn.jobs) == 0 }

// recordReviewed writes what has been learnt of the jobs' blockers.
func (m *Machine) recordReviewed() {
	for _, j := range m.turn.reviewed {
		if j.Tasks.Pending == 0 {
			continue
		}
		changed := m.replay(j)
		if ofPool := j.poolBlockers(); len(ofPool)+len(j.history.ofPool) > 0 {
			j.history.ofPool = ofPool
			changed = j.setWaits(m.now) || changed
		}
		if changed {
			m.announceWaits(j)
		}
	}
}

// catchUpWaits writes what the reviews have found for a job but have yet to write. That changes
// when its history is stored, and not what the history says.
func (m *Machine) catchUpWaits(j *job) {
	if m.replay(j) {
		m.announceWaits(j)
	}
}

// closeWaits ends the waits of a job that has no pending task left.
func (m *Machine) closeWaits(j *job) {
	changed := m.replay(j)
	m.cluster.Unfollow(&j.sched)
	j.history = history{began: m.now, since: m.now}
	if j.setWaits(m.now) || changed {
		m.announceWaits(j)
	}
}

// beginHistory takes over what an earlier term has recorded. A job that no term has looked at has
// had its first blockers since it was submitted.
func (j *job) beginHistory(now time.Time) {
	j.history = history{began: now, since: now, ofPool: j.poolBlockers()}
	if len(j.Waits) == 0 && j.NextTask == 0 && j.queued.Before(now) {
		j.history.since = j.queued
	}
	for _, w := range j.Waits {
		if w.Open {
			j.history.inherited = append(j.history.inherited, w.Wait)
		}
	}
}

// replay records the changes of the scheduler's blockers, and reports whether a wait began or ended.
func (m *Machine) replay(j *job) (changed bool) {
	h := &j.history
	changes := m.cluster.Changes(&j.sched)
	if h.began.IsZero() && len(changes) > 0 {
		j.beginHistory(changes[0].Time)
	}
	for _, change := range changes {
		h.found = change.Blockers
		// A gate is known without an exam, so it may end before the first.
		h.inherited = slices.DeleteFunc(h.inherited, func(w model.Wait) bool { return !change.Partial || h.has(w) })
		at := change.Time
		if at.Equal(h.began) {
			at = h.since
		}
		changed = j.setWaits(at) || changed
	}
	return changed
}

// announceWaits has a job's waits written, and says in its reason and an event what blocks it now.
func (m *Machine) announceWaits(j *job) {
	m.markJob(j)
	h := &j.history
	if len(h.inherited) > 0 {
		return
	}
	if len(h.found)+len(h.ofPool) == 0 {
		j.Reason = ""
		return
	}
	subject := m.subject(j, false)
	worded := append(subject.Blockers(h.found), subject.OfPool(h.ofPool)...)
	j.Reason = string(explain.Chief(worded).Code)
	if j.countWaits() <= maxWaitEvents && !j.awaitsPoolReport() {
		m.addEvent(j, model.EventOperationalInfo, subject.WaitEvent(h.found, worded))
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

// has reports whether the scheduler or the pool has a blocker of a wait's kind.
func (h *history) has(w model.Wait) bool {
	return h.poolBlocker(w) != nil || slices.ContainsFunc(h.found, func(b sched.Blocker) bool { return isOfKind(w, b.Code, b.Resource) })
}

func (h *history) poolBlocker(w model.Wait) *model.Blocker {
	for i, b := range h.ofPool {
		if isOfKind(w, b.Code, b.Resource) {
			return &h.ofPool[i]
		}
	}
	return nil
}

func isOfKind(w model.Wait, code model.Code, resource string) bool {
	return w.Code == code && w.Resource == resource
}

// setWaits opens the waits of the history's blockers and closes the others, as of a given time.
// It reports no change if only the blockers' numbers have moved.
func (j *job) setWaits(at time.Time) (changed bool) {
	h := &j.history
	for _, b := range h.found {
		changed = j.openWait(b.Code, b.Resource, at) || changed
	}
	for _, b := range h.ofPool {
		changed = j.openWait(b.Code, b.Resource, at) || changed
	}
	for i, w := range j.Waits {
		isInherited := slices.ContainsFunc(h.inherited, func(kind model.Wait) bool { return isOfKind(w.Wait, kind.Code, kind.Resource) })
		switch {
		case !w.Open || isInherited:
		case h.has(w.Wait):
			j.Waits[i].OfPool = stalling(h.poolBlocker(w.Wait))
		default:
			j.Waits[i] = record.Wait{Wait: w.Until(later(at, w.LastTime))}
			changed = true
		}
	}
	return changed
}

// openWait opens a wait, unless it is open. One that has ended only at that time goes on as the same spell.
func (j *job) openWait(code model.Code, resource string, at time.Time) (opened bool) {
	i := slices.IndexFunc(j.Waits, func(w record.Wait) bool { return isOfKind(w.Wait, code, resource) })
	if i < 0 {
		i = len(j.Waits)
		j.Waits = append(j.Waits, record.Wait{Wait: model.Wait{Code: code, Resource: resource, FirstTime: at}})
	}
	w := &j.Waits[i]
	if w.Open {
		return false
	}
	w.Open = true
	if at.After(w.LastTime) {
		w.LastTime = at
		w.Count++
	}
	return true
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
