package jobs

import (
	"context"
	"errors"
	"strings"

	"github.com/google/uuid"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

// Reader turns what a caller has sent into a checked job of this name. It is a function
// because the service may have to make up the name first.
type Reader func(model.JobName) (*jobspec.Job, error)

// Submit stores a job, and returns once it is durable. An empty id is made up. A request
// id that has made a job before returns that job.
func (s *Service) Submit(ctx context.Context, caller trust.Caller, name model.JobName, requestID string, read Reader) (*View, error) {
	if err := caller.Check(trust.Submit, name.Project); err != nil {
		return nil, err
	}
	request, err := parseRequestID(requestID)
	if err != nil {
		return nil, err
	}
	if err := CheckScope(name.Project, name.Location); err != nil {
		return nil, err
	}
	created, createErr := s.create(ctx, caller, name, request, read)
	if createErr == nil || !request.Valid {
		return created, createErr
	}
	// A repeat is answered as the first request was, even if its queue or a dependency has gone
	// since. It is looked for only after a failure, so that a new job costs no extra query.
	number, isRepeat, err := s.store.JobOfRequest(ctx, name.Project, name.Location, request.UUID)
	if err != nil {
		return nil, err
	}
	if !isRepeat {
		return nil, createErr
	}
	return s.replay(ctx, caller, number)
}

func (s *Service) create(ctx context.Context, caller trust.Caller, name model.JobName, request uuid.NullUUID, read Reader) (*View, error) {
	if name.ID == "" {
		name.ID = "job-" + uuid.NewString()
	}
	sub, spec, err := s.prepare(ctx, caller, name, read)
	if err != nil {
		return nil, err
	}
	// The engine keeps the name, which would otherwise keep the whole request line in memory.
	sub.Name = model.JobName{Project: strings.Clone(name.Project), Location: strings.Clone(name.Location), ID: strings.Clone(name.ID)}
	sub.RequestID = request
	sub.Workdir = spec.Workdir()
	if err := s.commit(ctx, sub); err != nil {
		return nil, err
	}
	if sub.Number == 0 {
		return nil, errNameTaken(name)
	}
	return &View{Stored: sub.Job(), Spec: spec}, nil
}

func (s *Service) replay(ctx context.Context, caller trust.Caller, number int64) (*View, error) {
	stored, err := s.store.JobByNumber(ctx, number, store.WithSpec)
	if errors.Is(err, model.NotFound) {
		return nil, model.AlreadyExists.Errorf("this requestId has made a job already, which was deleted since")
	}
	if err != nil {
		return nil, err
	}
	return s.View(ctx, caller, stored)
}
