package batchapi

import (
	"context"
	"errors"
	"strconv"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// CancelJob stops a job. For one that has finished, the operation is done at once.
func (s *Service) CancelJob(ctx context.Context, caller auth.Caller, job model.JobName, requestID string) (*longrunningpb.Operation, error) {
	return s.operate(ctx, caller, job, store.VerbCancel, "", requestID)
}

// maxReasonBytes bounds what an operation keeps of a deletion's reason.
const maxReasonBytes = 1024

// DeleteJob stops a job and removes it.
func (s *Service) DeleteJob(ctx context.Context, caller auth.Caller, job model.JobName, reason, requestID string) (*longrunningpb.Operation, error) {
	if err := rest.CheckText("reason", reason, maxReasonBytes); err != nil {
		return nil, err
	}
	return s.operate(ctx, caller, job, store.VerbDelete, reason, requestID)
}

func (s *Service) operate(ctx context.Context, caller auth.Caller, job model.JobName, verb, message, requestID string) (*longrunningpb.Operation, error) {
	request, err := parseRequestID(requestID)
	if err != nil {
		return nil, err
	}
	name := store.OperationName{Project: job.Project, Location: job.Location, ID: "operation-" + uuid.NewString()}
	if request.Valid {
		name.ID = "operation-" + uuid.NewSHA1(request.UUID, []byte(verb+" "+job.ID)).String()
		if earlier, err := s.GetOperation(ctx, name); !errors.Is(err, model.NotFound) {
			return earlier, err
		}
	}
	stored, err := s.store.Job(ctx, job, store.Brief)
	if err != nil {
		return nil, err
	}
	if err := caller.May(auth.Stop, stored); err != nil {
		return nil, err
	}
	op := store.Operation{Name: name, Verb: verb, Job: stored.Number, Target: job.String(), Message: message}
	if err := s.engine.Operate(ctx, op, caller.User); err != nil {
		return nil, err
	}
	return s.GetOperation(ctx, name)
}

// GetOperation reads an operation.
func (s *Service) GetOperation(ctx context.Context, name store.OperationName) (*longrunningpb.Operation, error) {
	stored, err := s.store.Operation(ctx, name)
	if err != nil {
		return nil, err
	}
	return operation(stored)
}

// DeleteOperation forgets an operation.
func (s *Service) DeleteOperation(ctx context.Context, name store.OperationName) error {
	return s.store.ForgetOperation(ctx, name)
}

// CancelOperation always comes too late: the job's tasks were told to stop
// before the operation could be seen. Google's contract allows that.
func (s *Service) CancelOperation(ctx context.Context, name store.OperationName) error {
	_, err := s.store.Operation(ctx, name)
	return err
}

// ListOperations reads a page of operations, the newest first.
func (s *Service) ListOperations(ctx context.Context, caller auth.Caller, l List) (*longrunningpb.ListOperationsResponse, error) {
	size, err := rest.PageSize(l.PageSize, rest.MaxPageSize)
	if err != nil {
		return nil, err
	}
	q, pager := store.OperationQuery{Project: caller.Narrow(l.Project), Location: l.Location, Limit: size + 1}, rest.NewPager[int64](l.Project, l.Location, l.Filter)
	if q.Before, err = pager.Place(l.PageToken); err != nil {
		return nil, err
	}
	if q.Open, err = takesOperations(l.Filter, false); err != nil {
		return nil, err
	}
	if q.Done, err = takesOperations(l.Filter, true); err != nil {
		return nil, err
	}
	stored, err := s.store.Operations(ctx, q)
	page := &longrunningpb.ListOperationsResponse{}
	if len(stored) > size {
		stored, page.NextPageToken = stored[:size], pager.Token(stored[size-1].Position)
	}
	page.Operations = make([]*longrunningpb.Operation, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		page.Operations[i], err = operation(&stored[i])
	}
	return page, err
}

func takesOperations(text string, done bool) (bool, error) {
	expr, err := filter.Parse(text)
	if err != nil {
		return false, err
	}
	return filter.Eval(expr, func(c filter.Comparison) (bool, error) {
		if filter.Fold(c.Path) != "done" {
			return false, c.Unknown("done")
		}
		name, err := c.Enum(map[string]int32{"FALSE": 0, "TRUE": 1})
		wanted, _ := strconv.ParseBool(name)
		return c.Is(wanted == done), err
	})
}

func operation(o *store.Operation) (*longrunningpb.Operation, error) {
	metadata, err := anypb.New(&batchpb.OperationMetadata{
		CreateTime: stamp(o.CreateTime), EndTime: stamp(o.EndTime), Target: o.Target, Verb: o.Verb, StatusMessage: o.Message, ApiVersion: "v1",
	})
	op := &longrunningpb.Operation{Name: o.Name.String(), Metadata: metadata, Done: !o.EndTime.IsZero()}
	if err != nil || !op.Done {
		return op, err
	}
	var result proto.Message = &emptypb.Empty{}
	if o.Verb == store.VerbCancel {
		result = &batchpb.CancelJobResponse{}
	}
	response, err := anypb.New(result)
	op.Result = &longrunningpb.Operation_Response{Response: response}
	return op, err
}
