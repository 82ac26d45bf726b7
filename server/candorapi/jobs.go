package candorapi

import (
	"cmp"
	"strconv"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/batchapi"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

const maxSummaries = 10_000

// listJobSummaries encodes each job while Postgres reads the next ones. It sends nothing
// before it has them all, so that a slow reader cannot hold a connection to the database.
func (a *API) listJobSummaries(r *rest.Request) (any, error) {
	page := &rest.LargeJSON{}
	page.Append([]byte(`{"jobs":[`))
	var encoder summaryEncoder
	var entry []byte // Each but the first begins with a comma.
	var encodeErr error
	nextPage, err := a.Batch.FindJobs(r.Context(), r.Caller, batchapi.ListOf(r), store.ForSummary, maxSummaries, func(job *store.Job) {
		if encodeErr == nil {
			entry, encodeErr = encoder.appendTo(entry, job.Summary())
			page.Append(entry)
			entry = append(entry[:0], ',')
		}
	})
	page.Append([]byte(`],"nextPageToken":"` + nextPage + `"}`)) // A token is in base64, and needs no escapes.
	return page, cmp.Or(err, encodeErr)
}

// summaryEncoder encodes a summary four times as fast as encoding/json. Its library
// does not know the option omitzero, so pointers stand in for the fields that have it.
type summaryEncoder struct {
	model.JobSummary
	Defaults  *model.Defaults `json:"defaults,omitempty"`
	StartTime *time.Time      `json:"startTime,omitempty"`
	EndTime   *time.Time      `json:"endTime,omitempty"`
}

func (e *summaryEncoder) appendTo(page []byte, summary model.JobSummary) ([]byte, error) {
	*e = summaryEncoder{JobSummary: summary}
	if summary.Defaults != (model.Defaults{}) {
		e.Defaults = &e.JobSummary.Defaults
	}
	if !summary.StartTime.IsZero() {
		e.StartTime = &e.JobSummary.StartTime
	}
	if !summary.EndTime.IsZero() {
		e.EndTime = &e.JobSummary.EndTime
	}
	return fastjson.Append(page, e, fastjson.EscapeHTML)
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
