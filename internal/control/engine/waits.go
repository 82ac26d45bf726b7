package engine

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Reviews keep the blockers on record current. They may take a twentieth of the
// engine's time, and are no reason to make a commit large.
const (
	minReviewGap = 100 * time.Millisecond
	reviewShare  = 20
	maxReviewed  = 500
	writeCost    = 40 * time.Microsecond // roughly, of what is committed for one job
)

func (t *term) review() {
	if t.stirred || t.now.Before(t.nextReview) || !t.cluster.ReviewDue() {
		return
	}
	began := time.Now()
	verdicts := t.cluster.Review(t.now, maxReviewed)
	for _, v := range verdicts {
		t.recordWaits(t.jobs[v.Job.Number], v.Blockers)
	}
	t.nextReview = t.now.Add(max(minReviewGap, reviewShare*(time.Since(began)+time.Duration(len(verdicts))*writeCost)))
}

// poolBlockers hold while the job has a task for which a machine is wanted.
func (j *job) poolBlockers() []model.Blocker {
	if j.Tasks.Pending == 0 || j.place.Granted() <= j.Tasks.Live() {
		return nil
	}
	return j.ofPool
}

// maxWaitEvents keeps a job whose reason flickers from growing without end.
const maxWaitEvents = 50

// recordWaits notes which blockers have begun and ended. It writes nothing if
// only their numbers have moved.
func (t *term) recordWaits(j *job, found []sched.Blocker) {
	var kinds []model.Wait
	for _, b := range found {
		kinds = append(kinds, model.Wait{Code: b.Code, Resource: b.Resource})
	}
	for _, b := range j.poolBlockers() {
		kinds = append(kinds, model.Wait{Code: b.Code, Resource: b.Resource})
	}
	ended, begun := j.endWaits(kinds, t.now), j.beginWaits(kinds, t.now)
	if !ended && !begun {
		return
	}
	t.touchJob(j)
	if j.Reason = ""; len(kinds) == 0 {
		return
	}
	subject := t.subject(j, false)
	worded := append(subject.Blockers(found), subject.OfPool(j.poolBlockers())...)
	j.Reason = string(explain.Chief(worded).Code)
	beginnings := 0
	for _, w := range j.Waits {
		beginnings += w.Count
	}
	if beginnings <= maxWaitEvents {
		t.addEvent(j, model.EventOperationalInfo, subject.WaitEvent(found, worded))
	}
}

func isKind(w model.Wait) func(model.Wait) bool {
	return func(other model.Wait) bool { return other.Code == w.Code && other.Resource == w.Resource }
}

func (j *job) endWaits(except []model.Wait, now time.Time) (ended bool) {
	for i, w := range j.Waits {
		if w.Open && !slices.ContainsFunc(except, isKind(w.Wait)) {
			j.Waits[i], ended = store.Wait{Wait: w.Until(now)}, true
		}
	}
	return ended
}

func (j *job) beginWaits(kinds []model.Wait, now time.Time) (begun bool) {
	for _, kind := range kinds {
		at := slices.IndexFunc(j.Waits, func(w store.Wait) bool { return isKind(kind)(w.Wait) })
		if at < 0 {
			kind.FirstTime = now
			at, j.Waits = len(j.Waits), append(j.Waits, store.Wait{Wait: kind})
		}
		if w := &j.Waits[at]; !w.Open {
			w.Open, w.LastTime, begun = true, now, true
			w.Count++
		}
	}
	return begun
}
