package candorapi

import (
	"bytes"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

func (a *API) getProfile(r *rest.Request) (any, error) {
	job, err := a.Store.Job(r.Context(), r.JobName(), store.WithDemand)
	if err != nil {
		return nil, err
	}
	first, last, err := tasksInQuery(r, job)
	if err != nil {
		return nil, err
	}
	pager := rest.NewPager[int32](job.Number)
	from, err := pager.Parse(r.Query.Get("pageToken"))
	if err != nil {
		return nil, err
	}
	series, next, err := a.Store.Series(r.Context(), job.Number, max(first, int(from)), last)
	if err != nil {
		return nil, err
	}
	series = ofAttemptInQuery(r, series)
	if r.Query.Has("points") {
		for i := range series {
			series[i].Rows = profile.Thin(series[i].Name, series[i].Rows, r.Int("points"))
		}
	}
	page := model.Profile{Request: job.Demand.PerTask, Full: job.Demand.Profile != "", Series: listed(series)}
	if next > 0 {
		page.NextPageToken = pager.Token(int32(next))
	}
	return page, nil
}

// ofAttemptInQuery keeps the series of the attempt that a request names, or all if it names none.
func ofAttemptInQuery(r *rest.Request, series []model.Series) []model.Series {
	if !r.Query.Has("attempt") {
		return series
	}
	attempt := r.Int("attempt")
	return slices.DeleteFunc(series, func(s model.Series) bool { return s.Attempt != attempt })
}

func (a *API) downloadProfile(r *rest.Request) (any, error) {
	job, task, err := a.taskInPath(r)
	if err != nil {
		return nil, err
	}
	series, _, err := a.Store.Series(r.Context(), job.Number, task, task)
	if err != nil {
		return nil, err
	}
	series = ofAttemptInQuery(r, series)
	cpus := int((job.Demand.PerTask.CPUMilli + 999) / 1000)
	var file profile.File
	file.Add(profile.Latest(series), cpus, false)

	var content []byte
	if r.Query.Get("format") == "csv" {
		var text bytes.Buffer
		if err := profile.WriteSamples(&text, file.Tables()); err != nil {
			return nil, err
		}
		content = text.Bytes()
		setDownloadHeaders(r, "text/csv; charset=utf-8", "csv", task)
	} else {
		content, err = file.Marshal()
		if err != nil {
			return nil, err
		}
		setDownloadHeaders(r, "application/x-hdf5", "h5", task)
	}
	_, _ = r.Writer.Write(content) // it fails only if the caller has gone
	return rest.Written{}, nil
}
