package batchapi

import (
	"context"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// GetJob reads a job with its status.
func (s *Service) GetJob(ctx context.Context, caller auth.Caller, name model.JobName) (*jobspec.Job, error) {
	stored, err := s.store.Job(ctx, name, store.WithSpec)
	if err != nil {
		return nil, err
	}
	return s.render(ctx, caller, stored)
}

// List is what every list method is asked.
type List struct {
	Project, Location string
	Filter, OrderBy   string
	PageSize          int
	PageToken         string
}

// ListJobs reads a page of jobs in full.
func (s *Service) ListJobs(ctx context.Context, caller auth.Caller, l List) (jobs []*jobspec.Job, nextPage string, err error) {
	var stored []store.Job
	nextPage, err = s.FindJobs(ctx, caller, l, store.WithSpec, rest.MaxPageSize, func(job *store.Job) { stored = append(stored, *job) })
	jobs = make([]*jobspec.Job, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		jobs[i], err = s.render(ctx, caller, &stored[i])
	}
	return jobs, nextPage, err
}

// FindJobs visits a page of jobs as they are stored.
func (s *Service) FindJobs(ctx context.Context, caller auth.Caller, l List, detail store.Detail, maxPage int, visit func(*store.Job)) (nextPage string, err error) {
	q := store.JobQuery{Project: caller.Narrow(l.Project), Location: l.Location, Detail: detail}
	if err := checkListScope(q.Project, q.Location); err != nil {
		return "", err
	}
	if q.ByName, q.Descending, err = parseOrder(l.OrderBy); err != nil {
		return "", err
	}
	if q.Filter, err = filter.Parse(l.Filter); err != nil {
		return "", err
	}
	if q.Limit, err = rest.PageSize(l.PageSize, maxPage); err != nil {
		return "", err
	}
	pager := rest.NewPager[*store.JobCursor](q.Project, q.Location, l.Filter, q.ByName, q.Descending)
	if q.After, err = pager.Place(l.PageToken); err != nil {
		return "", err
	}
	var last store.JobCursor
	more, err := s.store.Jobs(ctx, q, func(job *store.Job) {
		last = store.JobCursor{Number: job.Number, Name: job.Name}
		visit(job)
	})
	if more {
		nextPage = pager.Token(&last)
	}
	return nextPage, err
}

func parseOrder(text string) (byName, descending bool, err error) {
	field, direction, _ := strings.Cut(strings.Join(strings.Fields(filter.Fold([]string{text})), " "), " ")
	if field == "" {
		return false, true, nil
	}
	if field != "name" && field != "createtime" || direction != "" && direction != "asc" && direction != "desc" {
		return false, false, model.InvalidArgument.Errorf(`orderBy must be "name" or "create_time", with or without " desc", not %q`, text)
	}
	return field == "name", direction == "desc", nil
}

const environmentHidden = "The job's environment is not shown: only its owner and admins may read what sbatch has captured."

func (s *Service) render(ctx context.Context, caller auth.Caller, stored *store.Job) (*jobspec.Job, error) {
	job, err := jobspec.Stored(stored.Spec, stored.Extras)
	if err != nil {
		return nil, err
	}
	// sbatch captures its caller's whole environment, API keys included.
	if stored.Demand.Slurm != nil && caller.May(auth.ReadEnvironment, stored) != nil {
		job.Batch.GetTaskGroups()[0].GetTaskSpec().Environment = nil
		note := model.Event{Type: model.EventOperationalInfo, Time: stored.CreateTime, Description: environmentHidden}
		stored.Events = slices.Insert(stored.Events, 0, note)
	}
	setStatus(job, stored)
	if stored.Demand.Pool != "" {
		job.Batch.Status.TaskGroups[groupID].Instances, err = s.machines.Instances(ctx, stored.Number)
	}
	return job, err
}

const groupID = "group0"

func setStatus(job *jobspec.Job, stored *store.Job) {
	status := &batchpb.JobStatus{
		State:       batchpb.JobStatus_State(batchpb.JobStatus_State_value[string(stored.State)]),
		TaskGroups:  map[string]*batchpb.JobStatus_TaskGroupStatus{groupID: {Counts: counts(stored.Tasks)}},
		RunDuration: durationpb.New(runDuration(stored)),
	}
	for _, e := range stored.Events {
		status.StatusEvents = append(status.StatusEvents, statusEvent(e))
	}
	b := job.Batch
	b.Uid, b.Status, b.CreateTime, b.UpdateTime = stored.UID, status, stamp(stored.CreateTime), stamp(stored.UpdateTime)
}

func statusEvent(e model.Event) *batchpb.StatusEvent {
	return &batchpb.StatusEvent{Type: e.Type, Description: e.Description, EventTime: stamp(e.Time)}
}

func runDuration(j *store.Job) time.Duration {
	switch {
	case j.StartTime.IsZero():
		return 0
	case j.EndTime.IsZero():
		return max(time.Since(j.StartTime).Truncate(time.Microsecond), 0)
	}
	return j.EndTime.Sub(j.StartTime)
}

func counts(t model.TaskCounts) map[string]int64 {
	counts := map[string]int64{}
	add := func(state model.TaskState, n int) {
		if n > 0 {
			counts[string(state)] = int64(n)
		}
	}
	add(model.TaskPending, t.Pending)
	add(model.TaskAssigned, t.Assigned)
	add(model.TaskRunning, t.Running)
	add(model.TaskSucceeded, t.Succeeded)
	add(model.TaskFailed, t.Failed)
	add(model.TaskUnexecuted, t.Unexecuted)
	return counts
}
