package candorapi

import (
	"cmp"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/control/usage"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

func (a *API) getUsage(r *rest.Request) (any, error) {
	request, err := a.usageRequest(r)
	if err != nil {
		return nil, err
	}
	report, err := usage.Report(r.Context(), a.Store, request, time.Now())
	if err != nil || r.Query.Get("format") != "csv" {
		return report, err
	}
	setAttachment(r, "text/csv; charset=utf-8", "usage.csv")
	_ = usage.WriteCSV(r.Writer, request, report) // It fails only if the caller has gone.
	return rest.Written{}, nil
}

func (a *API) usageRequest(r *rest.Request) (request usage.Request, err error) {
	request.Project = r.Caller.Narrow(cmp.Or(r.Query.Get("project"), store.AnyScope))
	if err := r.Caller.Check(trust.Read, request.Project); err != nil {
		return request, err
	}
	for _, by := range r.Query["by"] {
		request.By = append(request.By, model.Grouping(by))
	}
	if request.By == nil {
		request.By = []model.Grouping{model.ByUser}
	}
	for _, text := range r.Query["cut"] {
		cut, err := parseTime("cut", text)
		if err != nil {
			return request, err
		}
		request.Cuts = append(request.Cuts, cut)
	}
	if r.Bool("decay") {
		request.HalfLife = time.Duration(cmp.Or(a.Engine.Config().FairShareHalfLife, model.DefaultFairShareHalfLife))
	}
	request.Since, request.Until, err = rangeInQuery(r)
	return request, err
}

// rangeInQuery reads since and until. One that is absent is zero.
func rangeInQuery(r *rest.Request) (since, until time.Time, err error) {
	since, err = parseTime("since", r.Query.Get("since"))
	if err != nil {
		return since, until, err
	}
	until, err = parseTime("until", r.Query.Get("until"))
	return since, until, err
}

func parseTime(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, model.InvalidArgument.Errorf("%s must be a time such as 2026-11-01T00:00:00Z, not %.40q", name, text)
	}
	return t, nil
}

func (a *API) getCapacity(r *rest.Request) (any, error) {
	since, until, err := rangeInQuery(r)
	if err != nil {
		return nil, err
	}
	if now := time.Now(); until.IsZero() || until.After(now) {
		until = now
	}
	return a.Store.Capacity(r.Context(), since, until)
}

const usageRecordsPerPage = 2000

func (a *API) listUsageRecords(r *rest.Request) (_ any, err error) {
	q := store.UsageRecordQuery{Project: r.Caller.Narrow(store.AnyScope), Limit: usageRecordsPerPage + 1}
	for _, text := range r.Query["job"] {
		number, _ := strconv.ParseInt(text, 10, 64) // It was checked against the document.
		q.Jobs = append(q.Jobs, number)
	}
	q.EndedSince, _, err = rangeInQuery(r)
	if err != nil {
		return nil, err
	}
	pager := rest.NewPager[model.AttemptID](q.Jobs, r.Query.Get("since"))
	q.From, err = pager.Parse(r.Query.Get("pageToken"))
	if err != nil {
		return nil, err
	}
	records, err := a.Store.UsageRecords(r.Context(), q)
	if err != nil {
		return nil, err
	}
	nextPage := ""
	if len(records) > usageRecordsPerPage {
		nextPage = pager.Token(records[usageRecordsPerPage].ID())
		records = records[:usageRecordsPerPage]
	}
	return streamJSON(r.Writer, r.Logger, func(out *jsonStream) error {
		w := newRecordWriter(out, a.Engine.Config().Queues)
		if err := writeUsageRecords(w, records); err != nil {
			return err
		}
		w.endPage(nextPage)
		return nil
	})
}

// writeUsageRecords gives each row of attempts that share a job and a queue one record.
func writeUsageRecords(w *recordWriter, records []store.UsageRecord) error {
	for i := range records {
		record := &records[i]
		w.writeAttempt(&record.Attempt)
		if next := i + 1; next < len(records) && records[next].Job == record.Job && records[next].Queue == record.Queue {
			continue
		}
		job := *record.Of
		job.Demand.Queue = record.Queue
		if err := w.EndJob(&job, nil); err != nil {
			return err
		}
	}
	return nil
}
