package candorapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/logtext"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

func (a *API) readLogs(r *rest.Request) (any, error) {
	timeout, err := r.Wait("wait", 0)
	if err != nil {
		return nil, err
	}
	q := store.LogQuery{LogFilter: logFilterOf(r, optionalInt(r, "task")), AgentLog: r.Bool("agent")}
	if cursor := r.Query.Get("cursor"); cursor != "" {
		q.After, err = strconv.ParseInt(cursor, 10, 64)
		if err != nil {
			return nil, model.InvalidArgument.Errorf("cursor %q is not the cursor of a page of logs", cursor)
		}
	}
	isFirstPage := q.After == 0
	if isFirstPage {
		if err := a.checkRunnable(r.Context(), r.JobName(), q.LogFilter); err != nil {
			return nil, err
		}
	}
	var page model.LogPage
	// The job is read before its logs, so the logs of a finished job are whole.
	err = a.await(r.Context(), r.JobName(), engine.Logged|engine.Finished, timeout, func(job *store.Job) (bool, error) {
		if q.Task != nil {
			if err := jobs.CheckTask(job, *q.Task); err != nil {
				return false, err
			}
		}
		// A reader who follows the log may wait for an attempt that is still to come.
		waitsForAttempt := timeout > 0 && !job.State.Finished()
		if isFirstPage && !waitsForAttempt {
			if err := a.checkAttempt(r.Context(), job, q.LogFilter); err != nil {
				return false, err
			}
		}
		q.Job = job.Number
		entries, end, more, err := a.Store.Logs(r.Context(), q)
		if err != nil {
			return false, err
		}
		page = model.LogPage{Entries: entries, More: more, Cursor: strconv.FormatInt(end, 10), Done: job.State.Finished() && !more}
		return len(entries) > 0 || page.Done, nil
	})
	return page, err
}

// logInPath returns the query for the log of the task that a request's path names.
func (a *API) logInPath(r *rest.Request) (store.LogQuery, error) {
	job, task, err := a.taskInPath(r)
	if err != nil {
		return store.LogQuery{}, err
	}
	q := store.LogQuery{Job: job.Number, LogFilter: logFilterOf(r, &task)}
	if err := a.checkRunnable(r.Context(), job.Name, q.LogFilter); err != nil {
		return q, err
	}
	return q, a.checkAttempt(r.Context(), job, q.LogFilter)
}

func (a *API) findLogTail(r *rest.Request) (any, error) {
	q, err := a.logInPath(r)
	if err != nil {
		return nil, err
	}
	position, err := a.Store.LogTail(r.Context(), q.Job, q.LogFilter)
	return object{"cursor": strconv.FormatInt(position, 10)}, err
}

func (a *API) downloadLog(r *rest.Request) (any, error) {
	q, err := a.logInPath(r)
	if err != nil {
		return nil, err
	}
	setDownloadHeaders(r, "text/plain; charset=utf-8", "log", *q.Task)
	if err := a.copyLog(r, q); err != nil {
		// The status may have been sent. A broken connection keeps a part from being taken for the whole.
		panic(http.ErrAbortHandler)
	}
	return rest.Written{}, nil
}

// copyLog holds one page in memory at a time.
func (a *API) copyLog(r *rest.Request, q store.LogQuery) error {
	control := http.NewResponseController(r.Writer)
	var text logtext.Merger // It holds nothing back, since there is only one task.
	for {
		entries, end, more, err := a.Store.Logs(r.Context(), q)
		if err != nil {
			return err
		}
		_ = control.SetWriteDeadline(time.Now().Add(readerTimeout)) // every writer here supports one
		if _, err := r.Writer.Write(text.Add(entries)); err != nil {
			return err
		}
		if !more {
			return nil
		}
		q.After = end
	}
}
