package candorapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

func (a *API) readLogs(r *rest.Request) (any, error) {
	timeout, err := r.Wait("wait", 0)
	if err != nil {
		return nil, err
	}
	q := store.LogQuery{AgentLog: r.Bool("agent")}
	if cursor := r.Query.Get("cursor"); cursor != "" {
		q.After, err = strconv.ParseInt(cursor, 10, 64)
		if err != nil {
			return nil, model.InvalidArgument.Errorf("cursor %q is not the cursor of a page of logs", cursor)
		}
	}
	if r.Query.Has("task") {
		q.Task = new(r.Int("task"))
	}
	var page model.LogPage
	// The job is read before its logs, so the logs of a finished job are whole.
	err = a.await(r.Context(), r.JobName(), engine.Logged|engine.Finished, timeout, func(job *store.Job) (bool, error) {
		if q.Task != nil {
			if err := jobs.CheckTask(job, *q.Task); err != nil {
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

func (a *API) findLogTail(r *rest.Request) (any, error) {
	job, task, err := a.taskInPath(r)
	if err != nil {
		return nil, err
	}
	position, err := a.Store.LogTail(r.Context(), job.Number, task)
	return object{"cursor": strconv.FormatInt(position, 10)}, err
}

func (a *API) downloadLog(r *rest.Request) (any, error) {
	job, task, err := a.taskInPath(r)
	if err != nil {
		return nil, err
	}
	setDownloadHeaders(r, "text/plain; charset=utf-8", "log", task)
	if err := a.copyLog(r, store.LogQuery{Job: job.Number, Task: &task}); err != nil {
		// The status may have been sent. A broken connection keeps a part from being taken for the whole.
		panic(http.ErrAbortHandler)
	}
	return rest.Written{}, nil
}

// copyLog holds one page in memory at a time.
func (a *API) copyLog(r *rest.Request, q store.LogQuery) error {
	control := http.NewResponseController(r.Writer)
	for {
		entries, end, more, err := a.Store.Logs(r.Context(), q)
		if err != nil {
			return err
		}
		_ = control.SetWriteDeadline(time.Now().Add(readerTimeout)) // every writer here supports one
		for _, entry := range entries {
			if _, err := r.Writer.Write(entry.Data); err != nil {
				return err
			}
		}
		if !more {
			return nil
		}
		q.After = end
	}
}
