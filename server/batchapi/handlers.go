package batchapi

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// ListOf reads the parameters that all list methods share.
func ListOf(r *rest.Request) List {
	return List{
		Project: r.Path("project"), Location: r.Path("location"), Filter: r.Query.Get("filter"), OrderBy: r.Query.Get("orderBy"),
		PageSize: r.Int("pageSize"), PageToken: r.Query.Get("pageToken"),
	}
}

func operationName(r *rest.Request) store.OperationName {
	return store.OperationName{Project: r.Path("project"), Location: r.Path("location"), ID: r.Path("operation")}
}

// FileIn reads a request's body as a job file. Its reader is stricter than the schema in openapi.yaml,
// so the body is not also held to that.
func FileIn(r *rest.Request) jobs.Reader {
	return func(name model.JobName) (*jobspec.Job, error) {
		file, err := r.Bytes(jobspec.MaxBytes)
		if err != nil {
			return nil, err
		}
		return jobspec.Parse(file, name)
	}
}

func (s *Service) createJob(r *rest.Request) (any, error) {
	name := r.JobName()
	name.ID = r.Query.Get("jobId")
	job, err := s.CreateJob(r.Context(), r.Caller, name, r.Query.Get("requestId"), FileIn(r))
	if errors.Is(err, jobs.ErrNeedsLeader) {
		return nil, rest.ErrForLeader
	}
	return jobJSON(r)(job, err)
}

func (s *Service) listJobs(r *rest.Request) (any, error) {
	found, nextPage, err := s.ListJobs(r.Context(), r.Caller, ListOf(r))
	if err != nil {
		return nil, err
	}
	encoded := make([][]byte, len(found))
	for i, job := range found {
		encoded[i], err = encodeJob(r, job)
		if err != nil {
			return nil, err
		}
	}
	page := fmt.Appendf(nil, `{"jobs":[%s]`, bytes.Join(encoded, []byte(",")))
	if nextPage != "" {
		page = fmt.Appendf(page, `,"nextPageToken":%q`, nextPage)
	}
	return rest.JSON(append(page, '}')), nil
}

func (s *Service) cancelJob(r *rest.Request) (any, error) {
	// Google accepts either spelling of a field.
	var body struct {
		CamelCase string `json:"requestId"`
		SnakeCase string `json:"request_id"`
	}
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	return messageJSON(r)(s.CancelJob(r.Context(), r.Caller, r.JobName(), body.CamelCase+body.SnakeCase))
}

func (s *Service) getJob(r *rest.Request) (any, error) {
	return jobJSON(r)(s.GetJob(r.Context(), r.Caller, r.JobName()))
}

func (s *Service) deleteJob(r *rest.Request) (any, error) {
	return messageJSON(r)(s.DeleteJob(r.Context(), r.Caller, r.JobName(), r.Query.Get("reason"), r.Query.Get("requestId")))
}

func (s *Service) listTasks(r *rest.Request) (any, error) {
	return messageJSON(r)(s.ListTasks(r.Context(), r.JobName(), r.Path("group"), ListOf(r)))
}

func (s *Service) getTask(r *rest.Request) (any, error) {
	index, _ := strconv.Atoi(r.Path("task")) // checked against the document
	return messageJSON(r)(s.GetTask(r.Context(), r.JobName(), r.Path("group"), index))
}

func (s *Service) listOperations(r *rest.Request) (any, error) {
	return messageJSON(r)(s.ListOperations(r.Context(), r.Caller, ListOf(r)))
}

func (s *Service) getOperation(r *rest.Request) (any, error) {
	return messageJSON(r)(s.GetOperation(r.Context(), operationName(r)))
}

func (s *Service) deleteOperation(r *rest.Request) (any, error) {
	return rest.Empty, s.DeleteOperation(r.Context(), operationName(r))
}

func (s *Service) cancelOperation(r *rest.Request) (any, error) {
	if err := r.Decode(&struct{}{}); err != nil {
		return nil, err
	}
	return rest.Empty, s.CancelOperation(r.Context(), operationName(r))
}

func (s *Service) listLocations(r *rest.Request) (any, error) {
	return messageJSON(r)(s.ListLocations(r.Context(), ListOf(r)))
}

func (s *Service) getLocation(r *rest.Request) (any, error) {
	return messageJSON(r)(s.GetLocation(r.Path("project"), r.Path("location")))
}
