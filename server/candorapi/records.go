package candorapi

import (
	"strconv"
	"time"

	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// listLiveJobs answers from the engine's memory, so that polling costs the database nothing.
func (a *API) listLiveJobs(r *rest.Request) (any, error) {
	jobs, err := a.Engine.LiveJobs(r.Context())
	if err != nil {
		return nil, err
	}
	return streamJSON(r.Writer, r.Logger, func(out *jsonStream) error {
		records := newRecordWriter(out, a.Engine.Config().Queues)
		for i := range jobs {
			if !r.Caller.Sees(jobs[i].Name.Project) {
				continue
			}
			if err := records.writeLive(&jobs[i]); err != nil {
				return err
			}
		}
		records.endPage("")
		return nil
	})
}

// listJobRecords sends each batch of tasks as it is read, so that a job of any size takes the same memory.
func (a *API) listJobRecords(r *rest.Request) (any, error) {
	q := store.RecordQuery{Project: r.Caller.Narrow(store.AnyScope), Steps: r.Bool("steps")}
	for _, text := range r.Query["job"] {
		number, _ := strconv.ParseInt(text, 10, 64) // checked against the document
		q.Numbers = append(q.Numbers, number)
	}
	if r.Query.Has("endedSince") {
		q.EndedSince = time.Unix(int64(r.Int("endedSince")), 0)
	}
	pager := rest.NewPager[int64](q.Numbers, r.Query.Get("endedSince"))
	after, err := pager.Parse(r.Query.Get("pageToken"))
	if err != nil {
		return nil, err
	}
	q.After = after

	return streamJSON(r.Writer, r.Logger, func(out *jsonStream) error {
		records := newRecordWriter(out, a.Engine.Config().Queues)
		next, err := a.Store.Records(r.Context(), q, records)
		if err != nil {
			return err
		}
		nextPage := ""
		if next != 0 {
			nextPage = pager.Token(next)
		}
		records.endPage(nextPage)
		return nil
	})
}
