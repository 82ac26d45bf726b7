package candorapi

import (
	"fmt"
	"strconv"

	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// taskInPath returns the job and the task that a request's path names.
func (a *API) taskInPath(r *rest.Request) (*store.Job, int, error) {
	job, err := a.Store.Job(r.Context(), r.JobName(), store.WithDemand)
	if err != nil {
		return nil, 0, err
	}
	task, _ := strconv.Atoi(r.Path("task")) // checked against the document
	return job, task, jobs.CheckTask(job, task)
}

// tasksInQuery returns the range of tasks that a request is about: the one that its query names, or all.
func tasksInQuery(r *rest.Request, job *store.Job) (first, last int, err error) {
	if !r.Query.Has("task") {
		return 0, job.Tasks.Total() - 1, nil
	}
	task := r.Int("task")
	return task, task, jobs.CheckTask(job, task)
}

// setDownloadHeaders has a browser save the answer as JOB-TASK.EXTENSION.
func setDownloadHeaders(r *rest.Request, contentType, extension string, task int) {
	setAttachment(r, contentType, fmt.Sprintf("%s-%d.%s", r.JobName().ID, task, extension))
}

func setAttachment(r *rest.Request, contentType, filename string) {
	header := r.Writer.Header()
	header.Set("Content-Type", contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Disposition", `attachment; filename="`+filename+`"`)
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
	// A page begins at a task and the number of one of its attempts.
	pager := rest.NewPager[[2]int32](job.Number, r.Query.Get("task"))
	start, err := pager.Parse(r.Query.Get("pageToken"))
	if err != nil {
		return nil, err
	}
	first, last, err := tasksInQuery(r, job)
	if err != nil {
		return nil, err
	}
	from := model.AttemptID{Job: job.Number, Task: max(first, int(start[0])), Number: int(start[1])}
	stored, err := a.Store.Attempts(r.Context(), from, last, size+1)
	if err != nil {
		return nil, err
	}
	nextPage := ""
	if len(stored) > size {
		nextPage = pager.Token([2]int32{int32(stored[size].Task), int32(stored[size].Number)})
		stored = stored[:size]
	}
	attempts := make([]model.Attempt, len(stored))
	for i := range stored {
		attempts[i] = stored[i].Shown()
	}
	return object{"request": job.Demand.PerTask, "attempts": attempts, "nextPageToken": nextPage}, nil
}

func (a *API) listSteps(r *rest.Request) (any, error) {
	job, err := a.Store.Job(r.Context(), r.JobName(), store.Brief)
	if err != nil {
		return nil, err
	}
	task, _, err := tasksInQuery(r, job)
	if err != nil {
		return nil, err
	}
	steps, err := a.Store.Steps(r.Context(), job.Number, task)
	return object{"steps": listed(steps)}, err
}
