package batchapi

import (
	"context"
	"strconv"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/record"
)

// CancelJob stops a job. For one that has finished, the operation is done at once.
func (s *Service) CancelJob(ctx context.Context, caller trust.Caller, job model.JobName, requestID string) (*longrunningpb.Operation, error) {
	op, err := s.jobs.Cancel(ctx, caller, job, requestID)
	if err != nil {
		return nil, err
	}
	return operation(op)
}

// maxReasonBytes bounds what an operation keeps of a deletion's reason.
const maxReasonBytes = 1024

// DeleteJob stops a job and removes it.
func (s *Service) DeleteJob(ctx context.Context, caller trust.Caller, job model.JobName, reason, requestID string) (*longrunningpb.Operation, error) {
	if err := rest.CheckText("reason", reason, maxReasonBytes); err != nil {
		return nil, err
	}
	op, err := s.jobs.Delete(ctx, caller, job, reason, requestID)
	if err != nil {
		return nil, err
	}
	return operation(op)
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
func (s *Service) ListOperations(ctx context.Context, caller trust.Caller, l List) (*longrunningpb.ListOperationsResponse, error) {
	size, err := rest.PageSize(l.PageSize, rest.MaxPageSize)
	if err != nil {
		return nil, err
	}
	q := store.OperationQuery{Project: caller.Narrow(l.Project), Location: l.Location, Limit: size + 1}
	pager := rest.NewPager[int64](l.Project, l.Location, l.Filter)
	q.Before, err = pager.Parse(l.PageToken)
	if err != nil {
		return nil, err
	}
	q.Open, err = matchesDone(l.Filter, false)
	if err != nil {
		return nil, err
	}
	q.Done, err = matchesDone(l.Filter, true)
	if err != nil {
		return nil, err
	}
	stored, err := s.store.Operations(ctx, q)
	if err != nil {
		return nil, err
	}
	page := &longrunningpb.ListOperationsResponse{}
	if len(stored) > size {
		stored = stored[:size]
		page.NextPageToken = pager.Token(stored[size-1].Position)
	}
	for i := range stored {
		op, err := operation(&stored[i])
		if err != nil {
			return nil, err
		}
		page.Operations = append(page.Operations, op)
	}
	return page, nil
}

// matchesDone reports whether a filter takes operations with this value of done, their only field to filter by.
func matchesDone(text string, done bool) (bool, error) {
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
	if err != nil {
		return nil, err
	}
	op := &longrunningpb.Operation{Name: o.Name.String(), Metadata: metadata, Done: !o.EndTime.IsZero()}
	if !op.Done {
		return op, nil
	}
	var result proto.Message = &emptypb.Empty{}
	if o.Verb == record.VerbCancel {
		result = &batchpb.CancelJobResponse{}
	}
	response, err := anypb.New(result)
	op.Result = &longrunningpb.Operation_Response{Response: response}
	return op, err
}
