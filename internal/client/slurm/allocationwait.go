package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

const (
	// quietWait is how long a grant may take before the user is told that the job waits.
	quietWait = 500 * time.Millisecond
	// reasonRefresh is how often the reason for a wait is fetched again. It can change while the job does not.
	reasonRefresh = 3 * time.Second
)

// grantWait follows an allocation from its submission until its nodes are ready, and says why it waits.
type grantWait struct {
	*allocation
	job      model.JobSummary
	deadline time.Time // that of --immediate, or zero

	// These are what the user has been told.
	isQueued, isAllocated, isServerAway bool
	blockers                            string
}

func (a *allocation) awaitGrant(ctx context.Context, immediate int) error {
	w := &grantWait{allocation: a}
	w.job.Version = -1 // The first answer comes at once.
	if immediate > 0 {
		w.deadline = time.Now().Add(inSeconds(immediate))
	}
	for ctx.Err() == nil {
		before := w.job.Version
		job, err := a.poll(ctx, &before, w.nextLook())
		switch {
		case ctx.Err() != nil:
		case mayPass(err):
			if w.isOverdue() {
				return err
			}
			w.noteAbsence(err)
			sleep(ctx, retryPause)
		case err != nil && !refusedAs(err, model.NotFound):
			return err
		case err != nil || job.State.Finished():
			return w.refusal(ctx, job, err)
		default:
			w.job = job
			w.isServerAway = false
			a.number = job.Number
			isGranted, err := w.look(ctx, job.Version == before)
			if isGranted || err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (w *grantWait) nextLook() time.Duration {
	limit := quietWait
	if w.isQueued {
		limit = reasonRefresh
	}
	if !w.deadline.IsZero() {
		limit = min(limit, max(0, time.Until(w.deadline)))
	}
	return limit
}

func (w *grantWait) isOverdue() bool { return !w.deadline.IsZero() && !time.Now().Before(w.deadline) }

func (w *grantWait) noteAbsence(err error) {
	if !w.isServerAway {
		w.tell("the server does not answer, and the wait goes on: %v", err)
	}
	w.isServerAway = true
}

// look tells the user what is new. The job is still if it has not changed since the last look.
func (w *grantWait) look(ctx context.Context, isStill bool) (isGranted bool, err error) {
	tasks := w.job.Tasks
	if tasks.Pending == 0 {
		w.deadline = time.Time{} // The nodes are the job's, however long they take to get ready.
		if w.isQueued && !w.isAllocated && w.job.State.Active() {
			w.tell("job %d has been allocated resources", w.number)
			w.isAllocated = true
		}
		return w.job.State == model.JobRunning && tasks.Running == tasks.Total(), nil
	}
	if w.isOverdue() {
		return false, busy(w.explain(ctx).Blockers)
	}
	if w.job.Reason != "" || isStill {
		w.sayWhy(w.explain(ctx))
	}
	return false, nil
}

// sayWhy speaks when the kinds of blocker change, and not when only their numbers do.
func (w *grantWait) sayWhy(why model.Explanation) {
	if len(why.Blockers) == 0 {
		return
	}
	if !w.isQueued {
		if w.session.name == "salloc" {
			w.tell("Pending job allocation %d", w.number)
		}
		w.tell("job %d queued and waiting for resources", w.number)
		w.isQueued = true
	}
	blockers := kindsOf(why.Blockers)
	if blockers == w.blockers {
		return
	}
	w.blockers = blockers
	w.tell("job %d waits: %s", w.number, blockersOnALine(why.Blockers))
	if why.Estimate != nil && !why.Estimate.StartTime.IsZero() {
		w.tell("job %d is expected to start by %s", w.number, w.session.clock.or(why.Estimate.StartTime, unknown))
	}
}

func kindsOf(blockers []model.Blocker) (kinds string) {
	for _, b := range blockers {
		kinds += fmt.Sprintf("%s %s (%s) ", b.Code, b.Resource, kindsOf(b.Causes))
	}
	return kinds
}

// refusal explains a job that has ended before it was granted.
func (w *grantWait) refusal(ctx context.Context, job model.JobSummary, err error) error {
	over := errors.New("Job/step already completing or completed")
	w.number = cmp.Or(job.Number, w.number)
	if w.session.name == "salloc" {
		w.tell("Job allocation %d has been revoked.", w.number)
	}
	if err != nil || job.CancelledBy != "" {
		w.tell("Job has been cancelled")
		return over
	}
	return reject(over, "%s", cmp.Or(w.explain(ctx).Summary, job.Reason))
}
