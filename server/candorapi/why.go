package candorapi

import (
	"strconv"

	"github.com/candor-batch/candor/server/batchapi"
	"github.com/candor-batch/candor/server/rest"
)

func (a *API) explainJob(r *rest.Request) (any, error) {
	return a.Jobs.Explain(r.Context(), r.Caller, r.JobName())
}

func (a *API) explainTask(r *rest.Request) (any, error) {
	task, _ := strconv.Atoi(r.Path("task")) // The router has checked it against the document.
	return a.Jobs.ExplainTask(r.Context(), r.Caller, r.JobName(), task)
}

func (a *API) checkJob(r *rest.Request) (any, error) {
	name := r.JobName()
	name.ID = r.Query.Get("jobId")
	return a.Jobs.Check(r.Context(), r.Caller, name, batchapi.FileIn(r))
}
