package batchapi

import (
	"context"
	"strings"

	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// CreateJob stores a job. An empty id is made up.
func (s *Service) CreateJob(ctx context.Context, caller trust.Caller, name model.JobName, requestID string, read jobs.Reader) (*jobspec.Job, error) {
	view, err := s.jobs.Submit(ctx, caller, name, requestID, read)
	if err != nil {
		return nil, err
	}
	return withStatus(view), nil
}

// GetJob reads a job with its status.
func (s *Service) GetJob(ctx context.Context, caller trust.Caller, name model.JobName) (*jobspec.Job, error) {
	view, err := s.jobs.Get(ctx, caller, name)
	if err != nil {
		return nil, err
	}
	return withStatus(view), nil
}

// ListJobs reads a page of jobs in full.
func (s *Service) ListJobs(ctx context.Context, caller trust.Caller, l List) (page []*jobspec.Job, nextPage string, err error) {
	var stored []store.Job
	nextPage, err = s.FindJobs(ctx, caller, l, store.WithSpec, rest.MaxPageSize, func(job *store.Job) { stored = append(stored, *job) })
	if err != nil {
		return nil, "", err
	}
	for i := range stored {
		view, err := s.jobs.View(ctx, caller, &stored[i])
		if err != nil {
			return nil, "", err
		}
		page = append(page, withStatus(view))
	}
	return page, nextPage, nil
}

// FindJobs visits a page of jobs as they are stored.
func (s *Service) FindJobs(ctx context.Context, caller trust.Caller, l List, detail store.Detail, maxPage int, visit func(*store.Job)) (nextPage string, err error) {
	q := store.JobQuery{Project: caller.Narrow(l.Project), Location: l.Location, Detail: detail}
	if err := jobs.CheckListScope(q.Project, q.Location); err != nil {
		return "", err
	}
	q.ByName, q.Descending, err = parseOrder(l.OrderBy)
	if err != nil {
		return "", err
	}
	q.Filter, err = filter.Parse(l.Filter)
	if err != nil {
		return "", err
	}
	q.Limit, err = rest.PageSize(l.PageSize, maxPage)
	if err != nil {
		return "", err
	}
	pager := rest.NewPager[*store.JobCursor](q.Project, q.Location, l.Filter, q.ByName, q.Descending)
	q.After, err = pager.Parse(l.PageToken)
	if err != nil {
		return "", err
	}
	var last store.JobCursor
	more, err := s.store.Jobs(ctx, q, func(job *store.Job) {
		last = store.JobCursor{Number: job.Number, Name: job.Name}
		visit(job)
	})
	if err != nil || !more {
		return "", err
	}
	return pager.Token(&last), nil
}

// parseOrder reads an orderBy. By default the newest job comes first.
func parseOrder(text string) (byName, descending bool, err error) {
	words := strings.Fields(filter.Fold([]string{text}))
	if len(words) == 0 {
		return false, true, nil
	}
	field := words[0]
	direction := strings.Join(words[1:], " ")
	isField := field == "name" || field == "createtime"
	isDirection := direction == "" || direction == "asc" || direction == "desc"
	if !isField || !isDirection {
		return false, false, model.InvalidArgument.Errorf(`orderBy must be "name" or "create_time", with or without " desc", not %q`, text)
	}
	return field == "name", direction == "desc", nil
}
