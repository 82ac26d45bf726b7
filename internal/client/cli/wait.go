package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

const (
	// pollInterval is the least time between two requests for a job. A large array
	// changes thousands of times a second, and nobody needs to see each change.
	pollInterval = 200 * time.Millisecond
	// reasonRefresh is how often the reason for a wait is fetched again. The reason
	// can change while the job itself does not.
	reasonRefresh = 3 * time.Second
	// linePeriod is the least time between two progress lines that differ only in their counts.
	linePeriod = 5 * time.Second
)

func (a *app) waitCommand() *cobra.Command {
	cmd := a.jobCommand("wait JOB...", "Wait for jobs, and exit 0 only if all succeed", a.await)
	a.addReportFlag(cmd)
	return cmd
}

func (a *app) await(ctx context.Context, job jobRef) error {
	if job.task != nil {
		return a.awaitElement(ctx, job)
	}
	end, err := (&watcher{app: a, job: job}).watch(ctx)
	if err != nil {
		return err
	}
	return a.conclude(ctx, job, end)
}

// conclude says how a job ended and, if it failed, why.
func (a *app) conclude(ctx context.Context, job jobRef, end client.JobSummary) error {
	a.screen.say(view.Result(end))
	if err := a.report(ctx, job, end); err != nil {
		a.screen.say("candor: the report was not written: " + view.Escape(err.Error())) // the exit code stays the job's
	}
	if end.State == client.JobStateSucceeded {
		return nil
	}
	if end.State == client.JobStateFailed {
		// An error is ignored, so that the exit code is the job's even if the server has gone since.
		if why, err := a.explain(ctx, job); err == nil {
			a.sayWhy(why)
		}
	}
	return errReported
}

// watcher shows a job's progress until it finishes.
type watcher struct {
	*app
	job     jobRef
	reached bool // the server has answered before, so it is worth waiting for
	// giveUp, if set, is asked about each explanation of a wait. An error ends the watch.
	giveUp func(client.Explanation) error

	lastLine     time.Time
	lastState    client.JobState
	lastTasks    client.TaskCounts
	lastBlockers string
}

func (w *watcher) watch(ctx context.Context) (client.JobSummary, error) {
	defer w.screen.setStatus(nil)
	firstPoll := func() (client.JobSummary, error) { return w.poll(ctx, w.job, nil, pollInterval) }
	job, err := firstPoll()
	serverExists := w.reached || refusedAs(err, "UNAVAILABLE")
	if err != nil && serverExists {
		job, err = retryUntilAnswered(ctx, w.app, firstPoll)
	}
	if err != nil {
		return job, err
	}
	for !finished(job) {
		why, err := w.reason(ctx, job)
		if err != nil {
			return job, err
		}
		w.show(job, why)
		job, err = w.next(ctx, job)
		if err != nil {
			return job, err
		}
	}
	return job, nil
}

func stalled(job client.JobSummary) bool { return job.Tasks.Pending > 0 && view.Live(job.Tasks) == 0 }

// reason explains why none of a job's tasks runs. It returns an empty explanation if one does.
func (w *watcher) reason(ctx context.Context, job client.JobSummary) (client.Explanation, error) {
	if !stalled(job) {
		return client.Explanation{}, nil
	}
	why, err := w.explain(ctx, w.job)
	if err != nil || len(why.Blockers) == 0 {
		return client.Explanation{}, nil // an error that lasts will show in the next poll
	}
	if w.giveUp != nil {
		err = w.giveUp(why)
	}
	return why, err
}

// next waits for the job to change. The first poll only spaces out the requests, and
// the second waits for a new version. Both end at once if the job finishes.
func (w *watcher) next(ctx context.Context, last client.JobSummary) (client.JobSummary, error) {
	job, err := retryUntilAnswered(ctx, w.app, func() (client.JobSummary, error) {
		job, err := w.poll(ctx, w.job, nil, pollInterval)
		if err != nil || job.Version != last.Version || job.UID != last.UID {
			return job, err
		}
		limit := longPoll
		if stalled(job) {
			limit = reasonRefresh
		}
		return w.poll(ctx, w.job, &job.Version, limit)
	})
	replaced := err == nil && job.UID != last.UID // Another job has taken its name.
	if replaced || refusedAs(err, "NOT_FOUND") {
		return job, errDeleted(w.job)
	}
	return job, err
}

func (w *watcher) show(job client.JobSummary, why client.Explanation) {
	if width, _ := terminalSize(w.screen.stderr); width > 0 {
		w.screen.setStatus(view.ProgressBar(job, why.Summary, width))
		return
	}
	countsDue := job.Tasks != w.lastTasks && time.Since(w.lastLine) >= linePeriod
	if job.State != w.lastState || countsDue {
		w.screen.say(view.ProgressLine(job))
		w.lastLine = time.Now()
		w.lastState = job.State
		w.lastTasks = job.Tasks
	}
	var blockers []byte
	for _, b := range why.Blockers {
		blockers = fmt.Appendln(blockers, b.Code, b.Resource)
	}
	if len(blockers) > 0 && string(blockers) != w.lastBlockers {
		w.screen.say(view.Escape(why.Summary))
	}
	w.lastBlockers = string(blockers)
}

func errDeleted(job jobRef) error { return errors.New(job.id + " was deleted before it finished") }
