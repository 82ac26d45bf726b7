package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// LiveJob is a copy of what the engine holds of a job. It must not be changed.
type LiveJob struct {
	Number  int64
	Name    *model.JobName
	Owner   string
	Demand  *model.Demand
	Created int64 // in Unix seconds
	State   model.JobState
	Held    bool
	Reason  model.Code

	Pending, NextTask int
	Dropped           []int
	Reruns            []int
	Attempts          []store.Attempt // those on nodes
	Awaits            []sched.Await
}

// census shares one copy of the live jobs among all who ask at about the same time.
type census struct {
	mu    sync.Mutex
	jobs  []LiveJob
	taken time.Time
	next  time.Time
}

// censusShare keeps copying to this part of the engine's time, however often it is asked for.
const censusShare = 20

// LiveJobs lists the unfinished jobs in order, as they stood at some moment after the call began.
func (e *Engine) LiveJobs(ctx context.Context) ([]LiveJob, error) {
	asked, c := time.Now(), &e.census
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.jobs != nil && c.taken.After(asked) {
		return c.jobs, nil
	}
	time.Sleep(time.Until(c.next))
	type copied struct {
		jobs []LiveJob
		cost time.Duration
	}
	began := time.Now()
	taken, err := do(ctx, e, func(t *term) error {
		if t.nextReview.Sub(t.now) <= minReviewGap { // a new job is to have its reason, if that is cheap
			t.nextReview = t.now
		}
		return nil
	}, func(t *term) copied {
		began := time.Now()
		return copied{t.copyJobs(), time.Since(began)}
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(taken.jobs, func(a, b LiveJob) int { return cmp.Compare(a.Number, b.Number) })
	c.jobs, c.taken, c.next = taken.jobs, began, began.Add(censusShare*taken.cost)
	time.AfterFunc(time.Second, func() { c.forget(began) })
	return c.jobs, nil
}

func (c *census) forget(taken time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taken.Equal(taken) {
		c.jobs = nil
	}
}

func (t *term) copyJobs() []LiveJob {
	jobs := make([]LiveJob, 0, len(t.jobs))
	for _, j := range t.jobs {
		live := LiveJob{
			Number: j.Number, Name: &j.place.Name, Owner: j.place.Owner, Demand: &j.place.Demand, Created: j.created.Unix(), State: j.State, Held: j.Held,
			Reason: model.Code(j.Reason), Pending: j.Tasks.Pending, NextTask: j.NextTask, Dropped: j.Dropped, Awaits: slices.Clone(j.place.Awaits),
		}
		for _, r := range slices.Backward(j.reruns) {
			live.Reruns = append(live.Reruns, r.task)
		}
		for _, a := range j.live {
			live.Attempts = append(live.Attempts, a.Attempt)
		}
		jobs = append(jobs, live)
	}
	return jobs
}
