package candorapi

import (
	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/server/rest"
)

func (a *API) holdJob(r *rest.Request) (any, error) {
	return a.Jobs.Hold(r.Context(), r.Caller, r.JobName())
}

func (a *API) releaseJob(r *rest.Request) (any, error) {
	return a.Jobs.Release(r.Context(), r.Caller, r.JobName())
}

func (a *API) retryJob(r *rest.Request) (any, error) {
	return a.Jobs.Retry(r.Context(), r.Caller, r.JobName())
}

func (a *API) requeueJob(r *rest.Request) (any, error) {
	var body struct {
		Tasks string
		Hold  bool
	}
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	tasks, err := parseTasks(r, body.Tasks)
	if err != nil {
		return nil, err
	}
	return a.Jobs.Requeue(r.Context(), r.Caller, r.JobName(), tasks, body.Hold)
}

func (a *API) updateJob(r *rest.Request) (any, error) {
	var update jobs.Update
	if err := r.Decode(&update); err != nil {
		return nil, err
	}
	return a.Jobs.Update(r.Context(), r.Caller, r.JobName(), update)
}

func (a *API) cancelJobs(r *rest.Request) (any, error) {
	var body struct{ Filter string }
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	return a.Jobs.CancelMatching(r.Context(), r.Caller, r.Path("project"), r.Path("location"), body.Filter)
}

func (a *API) cancelTasks(r *rest.Request) (any, error) {
	var body struct{ Tasks string }
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	tasks, err := parseTasks(r, body.Tasks)
	if err != nil {
		return nil, err
	}
	return a.Jobs.CancelTasks(r.Context(), r.Caller, r.JobName(), tasks)
}

func (a *API) signalJob(r *rest.Request) (any, error) {
	var body struct {
		model.Delivery
		Tasks string
	}
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	tasks, err := parseTasks(r, body.Tasks)
	if err != nil {
		return nil, err
	}
	return a.Jobs.Signal(r.Context(), r.Caller, r.JobName(), tasks, body.Delivery)
}

// parseTasks reads a list such as "1,5-9", and notes it for the audit log. It returns nil for an empty one.
func parseTasks(r *rest.Request, list string) ([]int, error) {
	if list == "" {
		return nil, nil
	}
	tasks, err := indexes.Parse(list)
	if err != nil {
		return nil, model.InvalidArgument.Errorf("tasks: %v", err)
	}
	r.Detail = list
	return tasks, nil
}
