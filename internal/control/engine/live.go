package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
)

// LiveJob is a copy of what the engine holds of a job. It must not be changed.
type LiveJob = state.LiveJob

// liveSnapshot shares one copy of the live jobs among all who ask at about the same time.
type liveSnapshot struct {
	mu        sync.Mutex
	jobs      []LiveJob
	taken     time.Time
	notBefore time.Time
}

// snapshotShare keeps copying to a twentieth of the engine's time, however often it is asked for.
const snapshotShare = 20

// LiveJobs lists the unfinished jobs in order, as they stood at some moment after the call began.
func (e *Engine) LiveJobs(ctx context.Context) ([]LiveJob, error) {
	asked := time.Now()
	s := &e.live
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs != nil && s.taken.After(asked) {
		return s.jobs, nil
	}
	s.jobs = nil // The old copy need not stay in memory beside the new one.
	time.Sleep(time.Until(s.notBefore))

	taken := time.Now()
	var cost time.Duration
	jobs, err := ask(ctx, e, request{change: reviewSoon}, func(m *state.Machine) ([]LiveJob, error) {
		began := time.Now()
		jobs := m.LiveJobs()
		cost = time.Since(began)
		return jobs, nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(jobs, func(a, b LiveJob) int { return cmp.Compare(a.Number, b.Number) })
	s.jobs = jobs
	s.taken = taken
	s.notBefore = taken.Add(snapshotShare * cost)
	time.AfterFunc(time.Second, func() { s.free(taken) })
	return jobs, nil
}

// reviewSoon brings the next review into this turn if reviews are cheap, so that a job which
// was just submitted is listed with its reason.
func reviewSoon(t *term) error {
	if t.nextReview.Sub(t.now) <= minReviewGap {
		t.nextReview = t.now
	}
	return nil
}

// free drops a copy, unless a newer one has replaced it.
func (s *liveSnapshot) free(taken time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken.Equal(taken) {
		s.jobs = nil
	}
}
