package candorapi

import (
	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// control changes a job if the caller may, and answers with its summary.
func (a *API) control(r *rest.Request, action auth.Action, change func(*store.Job) error) (any, error) {
	job, err := a.Store.Job(r.Context(), r.JobName(), store.WithDemand)
	if err != nil {
		return nil, err
	}
	if err := r.Caller.May(action, job); err != nil {
		return nil, err
	}
	if err := change(job); err != nil {
		return nil, err
	}
	job, err = a.Store.JobByNumber(r.Context(), job.Number, store.Brief)
	if err != nil {
		return nil, err
	}
	return job.Summary(), nil
}

func (a *API) holdJob(r *rest.Request) (any, error) {
	return a.control(r, auth.Stop, func(job *store.Job) error {
		return a.Engine.Hold(r.Context(), job, true, r.Caller.User)
	})
}

func (a *API) releaseJob(r *rest.Request) (any, error) {
	return a.control(r, auth.Run, func(job *store.Job) error {
		return a.Engine.Hold(r.Context(), job, false, r.Caller.User)
	})
}

func (a *API) retryJob(r *rest.Request) (any, error) {
	return a.control(r, auth.Run, func(job *store.Job) error {
		return a.Engine.Retry(r.Context(), job.Number, requester(r.Caller))
	})
}

func (a *API) requeueJob(r *rest.Request) (any, error) {
	return a.controlTasks(r, auth.Run, func(job int64, tasks []int) error {
		return a.Engine.Requeue(r.Context(), job, tasks, requester(r.Caller))
	})
}

func (a *API) cancelTasks(r *rest.Request) (any, error) {
	return a.controlTasks(r, auth.Stop, func(job int64, tasks []int) error {
		return a.Engine.CancelTasks(r.Context(), job, tasks, r.Caller.User)
	})
}

func requester(c auth.Caller) engine.Requester {
	return engine.Requester{User: c.User, Grantor: c.Grantor}
}

// controlTasks changes the tasks that the body lists. Without a list they are nil.
func (a *API) controlTasks(r *rest.Request, action auth.Action, change func(job int64, tasks []int) error) (any, error) {
	var body struct{ Tasks string }
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	r.Detail = body.Tasks
	tasks, err := indexes.Parse(body.Tasks)
	if err != nil && body.Tasks != "" {
		return nil, model.InvalidArgument.Errorf("tasks: %v", err)
	}
	return a.control(r, action, func(job *store.Job) error {
		if len(tasks) > 0 && tasks[len(tasks)-1] >= job.Tasks.Total() {
			return noTask(job, tasks[len(tasks)-1])
		}
		return change(job.Number, tasks)
	})
}
