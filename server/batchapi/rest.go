package batchapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// Routes serves the methods over REST.
func (s *Service) Routes(router *rest.Router) {
	router.Handle("createJob", auth.Submit, s.createJob)
	router.Handle("listJobs", auth.Read, s.listJobs)
	router.Handle("getJob", auth.Read, func(r *rest.Request) (any, error) {
		return jobJSON(r)(s.GetJob(r.Context(), r.Caller, r.JobName()))
	})
	router.Handle("deleteJob", auth.Submit, func(r *rest.Request) (any, error) {
		return messageJSON(r)(s.DeleteJob(r.Context(), r.Caller, r.JobName(), r.Query.Get("reason"), r.Query.Get("requestId")))
	})
	router.Handle("cancelJob", auth.Submit, func(r *rest.Request) (any, error) {
		var body struct {
			RequestID string `json:"requestId"`
			SnakeCase string `json:"request_id"`
		}
		if err := r.Decode(&body); err != nil {
			return nil, err
		}
		return messageJSON(r)(s.CancelJob(r.Context(), r.Caller, r.JobName(), body.RequestID+body.SnakeCase))
	})
	router.Handle("listTasks", auth.Read, func(r *rest.Request) (any, error) {
		return messageJSON(r)(s.ListTasks(r.Context(), r.JobName(), r.Path("group"), ListOf(r)))
	})
	router.Handle("getTask", auth.Read, func(r *rest.Request) (any, error) {
		index, _ := strconv.Atoi(r.Path("task")) // checked against the document
		return messageJSON(r)(s.GetTask(r.Context(), r.JobName(), r.Path("group"), index))
	})
	router.Handle("listOperations", auth.Read, func(r *rest.Request) (any, error) {
		return messageJSON(r)(s.ListOperations(r.Context(), r.Caller, ListOf(r)))
	})
	router.Handle("getOperation", auth.Read, func(r *rest.Request) (any, error) {
		return messageJSON(r)(s.GetOperation(r.Context(), operationName(r)))
	})
	router.Handle("deleteOperation", auth.Submit, func(r *rest.Request) (any, error) {
		return rest.Empty, s.DeleteOperation(r.Context(), operationName(r))
	})
	router.Handle("cancelOperation", auth.Submit, func(r *rest.Request) (any, error) {
		if err := r.Decode(&struct{}{}); err != nil {
			return nil, err
		}
		return rest.Empty, s.CancelOperation(r.Context(), operationName(r))
	})
	router.Handle("listLocations", auth.Read, func(r *rest.Request) (any, error) {
		return messageJSON(r)(s.ListLocations(r.Context(), ListOf(r)))
	})
	router.Handle("getLocation", auth.Read, func(r *rest.Request) (any, error) {
		return messageJSON(r)(s.GetLocation(r.Path("project"), r.Path("location")))
	})
}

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

// FileIn reads a request's body as a job file.
func FileIn(r *rest.Request) Reader {
	return func(name model.JobName) (*jobspec.Job, error) {
		file, err := r.Bytes(jobspec.MaxBytes)
		if err != nil {
			return nil, err
		}
		job, err := jobspec.Parse(file, name)
		if err != nil {
			return nil, err
		}
		canonical, err := job.JSON(false)
		if err != nil {
			return nil, err
		}
		return job, r.Validate(canonical)
	}
}

func (s *Service) createJob(r *rest.Request) (any, error) {
	name := r.JobName()
	name.ID = r.Query.Get("jobId")
	return jobJSON(r)(s.CreateJob(r.Context(), r.Caller, name, r.Query.Get("requestId"), FileIn(r)))
}

func (s *Service) listJobs(r *rest.Request) (any, error) {
	jobs, nextPage, err := s.ListJobs(r.Context(), r.Caller, ListOf(r))
	encoded := make([][]byte, len(jobs))
	for i := 0; i < len(jobs) && err == nil; i++ {
		encoded[i], err = jobs[i].JSON(r.EnumNumbers)
	}
	page := fmt.Appendf(nil, `{"jobs":[%s]`, bytes.Join(encoded, []byte(",")))
	if nextPage != "" {
		page = fmt.Appendf(page, `,"nextPageToken":%q`, nextPage)
	}
	return rest.JSON(append(page, '}')), err
}

func jobJSON(r *rest.Request) func(*jobspec.Job, error) (any, error) {
	return func(job *jobspec.Job, err error) (any, error) {
		if err != nil {
			return nil, err
		}
		body, err := job.JSON(r.EnumNumbers)
		return rest.JSON(body), err
	}
}

func messageJSON(r *rest.Request) func(proto.Message, error) (any, error) {
	return func(m proto.Message, err error) (any, error) {
		if err != nil {
			return nil, err
		}
		loose, err := protojson.MarshalOptions{UseEnumNumbers: r.EnumNumbers}.Marshal(m)
		if err != nil {
			return nil, err
		}
		var body bytes.Buffer
		err = json.Compact(&body, loose) // protojson's spacing varies by build
		// protojson leaves out a zero, and success is to show its exit code. Within a
		// string the quotes would be escaped, so only the field can match.
		return rest.JSON(bytes.ReplaceAll(body.Bytes(), []byte(`"taskExecution":{}`), []byte(`"taskExecution":{"exitCode":0}`))), err
	}
}
