package candorapi

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/batchapi"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

const maxSummaries = 10_000

func (a *API) listJobSummaries(r *rest.Request) (any, error) {
	summaries := make([]model.JobSummary, 0, min(max(r.Int("pageSize"), 0), maxSummaries))
	nextPage, err := a.Batch.FindJobs(r.Context(), r.Caller, batchapi.ListOf(r), store.Brief, maxSummaries, func(job *store.Job) {
		summaries = append(summaries, job.Summary())
	})
	return object{"jobs": summaries, "nextPageToken": nextPage}, err
}

func (a *API) getJobSummary(r *rest.Request) (any, error) {
	number, _ := strconv.ParseInt(r.Path("number"), 10, 64) // checked against the document
	job, err := a.Store.JobByNumber(r.Context(), number, store.Brief)
	if err != nil {
		return nil, err
	}
	if !r.Caller.Sees(job.Name.Project) {
		return nil, model.NotFound.Errorf("job number %d was not found", number)
	}
	return job.Summary(), nil
}

// await looks at a job whenever there is news of it, until it has seen enough or
// the time is up.
func (a *API) await(ctx context.Context, name model.JobName, news engine.News, patience time.Duration, look func(*store.Job) (enough bool, err error)) error {
	job, err := a.Store.Job(ctx, name, store.Brief)
	if err != nil {
		return err
	}
	if enough, err := look(job); enough || err != nil || patience == 0 {
		return err
	}
	woken, stop := a.Engine.Watch(job.Number, news)
	defer stop()
	deadline := time.NewTimer(patience)
	defer deadline.Stop()
	for timeIsUp := false; ; {
		if job, err = a.Store.JobByNumber(ctx, job.Number, store.Brief); err != nil {
			return err
		}
		if enough, err := look(job); enough || err != nil || timeIsUp {
			return err
		}
		select {
		case <-woken:
		case <-deadline.C:
			timeIsUp = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *API) waitForJob(r *rest.Request) (any, error) {
	patience, err := r.Wait("timeout", rest.MaxWait/2)
	if err != nil {
		return nil, err
	}
	news, seen := engine.Finished, int64(math.MaxInt64)
	if r.Query.Has("version") {
		news, seen = engine.Changed, int64(r.Int("version"))
	}
	var summary model.JobSummary
	err = a.await(r.Context(), r.JobName(), news, patience, func(job *store.Job) (bool, error) {
		summary = job.Summary()
		return job.State.Finished() || job.Version > seen, nil
	})
	return summary, err
}

func (a *API) readLogs(r *rest.Request) (any, error) {
	patience, err := r.Wait("wait", 0)
	if err != nil {
		return nil, err
	}
	q := store.LogQuery{AgentLog: r.Bool("agent")}
	if cursor := r.Query.Get("cursor"); cursor != "" {
		if q.After, err = strconv.ParseInt(cursor, 10, 64); err != nil {
			return nil, model.InvalidArgument.Errorf("cursor %q is not the cursor of a page of logs", cursor)
		}
	}
	if r.Query.Has("task") {
		q.Task = new(r.Int("task"))
	}
	var page model.LogPage
	// The job is read before its logs, so the logs of a finished job are whole.
	err = a.await(r.Context(), r.JobName(), engine.Logged|engine.Finished, patience, func(job *store.Job) (_ bool, err error) {
		if q.Job = job.Number; q.Task != nil && *q.Task >= job.Tasks.Total() {
			return false, noTask(job, *q.Task)
		}
		var end int64
		page.Entries, end, page.More, err = a.Store.Logs(r.Context(), q)
		page.Cursor, page.Done = strconv.FormatInt(end, 10), job.State.Finished() && !page.More
		return len(page.Entries) > 0 || page.Done, err
	})
	return page, err
}

func noTask(job *store.Job, task int) error {
	return model.NotFound.Errorf("job %s has no task %d; its last is %d", job.Name.ID, task, job.Tasks.Total()-1)
}

func (a *API) listAttempts(r *rest.Request) (any, error) {
	job, err := a.Store.Job(r.Context(), r.JobName(), store.WithDemand)
	if err != nil {
		return nil, err
	}
	size, err := rest.PageSize(r.Int("pageSize"), rest.MaxPageSize)
	if err != nil {
		return nil, err
	}
	pager := rest.NewPager[[2]int32](job.Number, r.Query.Get("task"))
	place, err := pager.Place(r.Query.Get("pageToken"))
	if err != nil {
		return nil, err
	}
	from, last := model.AttemptID{Job: job.Number, Task: int(place[0]), Number: int(place[1])}, job.Tasks.Total()
	if r.Query.Has("task") {
		if from.Task, last = r.Int("task"), r.Int("task"); last >= job.Tasks.Total() {
			return nil, noTask(job, last)
		}
	}
	stored, err := a.Store.Attempts(r.Context(), from, last, size+1)
	nextPage := ""
	if len(stored) > size {
		stored, nextPage = stored[:size], pager.Token([2]int32{int32(stored[size].Task), int32(stored[size].Number)})
	}
	attempts := make([]model.Attempt, len(stored))
	for i := range stored {
		attempts[i] = stored[i].Attempt
	}
	return object{"request": job.Demand.PerTask, "attempts": attempts, "nextPageToken": nextPage}, err
}
