package candorapi

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// tasksOf is the range of tasks that a request is about: the one that it names, or all.
func tasksOf(r *rest.Request, job *store.Job) (first, last int, err error) {
	switch task := r.Int("task"); {
	case !r.Query.Has("task"):
		return 0, job.Tasks.Total() - 1, nil
	case task >= job.Tasks.Total():
		return 0, 0, noTask(job, task)
	default:
		return task, task, nil
	}
}

func (a *API) getProfile(r *rest.Request) (any, error) {
	job, err := a.Store.Job(r.Context(), r.JobName(), store.WithDemand)
	if err != nil {
		return nil, err
	}
	first, last, err := tasksOf(r, job)
	if err != nil {
		return nil, err
	}
	pager := rest.NewPager[int32](job.Number)
	from, err := pager.Place(r.Query.Get("pageToken"))
	if err != nil {
		return nil, err
	}
	series, next, err := a.Store.Series(r.Context(), job.Number, max(first, int(from)), last)
	page := model.Profile{Request: job.Demand.PerTask, Full: job.Demand.Profile != "", Series: listed(series)}
	if next > 0 {
		page.NextPageToken = pager.Token(int32(next))
	}
	for i := 0; i < len(series) && r.Query.Has("points"); i++ {
		series[i].Rows = profile.Thin(series[i].Name, series[i].Rows, r.Int("points"))
	}
	return page, err
}

func (a *API) listSteps(r *rest.Request) (any, error) {
	job, err := a.Store.Job(r.Context(), r.JobName(), store.Brief)
	if err != nil {
		return nil, err
	}
	task, _, err := tasksOf(r, job)
	if err != nil {
		return nil, err
	}
	steps, err := a.Store.Steps(r.Context(), job.Number, task)
	return object{"steps": listed(steps)}, err
}
