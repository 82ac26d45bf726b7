package candorapi

import (
	"strconv"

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
