package jobs

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/record"
)

// Cancel stops a job. The operation is done once no task of the job is left on a node.
func (s *Service) Cancel(ctx context.Context, caller trust.Caller, job model.JobName, requestID string) (*store.Operation, error) {
	return s.operate(ctx, caller, job, store.Operation{Verb: record.VerbCancel}, requestID)
}

// Delete stops a job and removes it. The operation keeps the reason.
func (s *Service) Delete(ctx context.Context, caller trust.Caller, job model.JobName, reason, requestID string) (*store.Operation, error) {
	return s.operate(ctx, caller, job, store.Operation{Verb: record.VerbDelete, Message: reason}, requestID)
}

// operate begins an operation. A request id that has begun the same one before returns that.
func (s *Service) operate(ctx context.Context, caller trust.Caller, job model.JobName, op store.Operation, requestID string) (*store.Operation, error) {
	// A repeat is answered without the job, which may be gone, so the project is checked first.
	if err := caller.Check(trust.Submit, job.Project); err != nil {
		return nil, err
	}
	request, err := parseRequestID(requestID)
	if err != nil {
		return nil, err
	}
	op.Name = operationName(job, op.Verb, request)
	if request.Valid {
		earlier, err := s.store.Operation(ctx, op.Name)
		if !errors.Is(err, model.NotFound) {
			return earlier, err
		}
	}
	stored, err := s.store.Job(ctx, job, store.Brief)
	if err != nil {
		return nil, err
	}
	if err := caller.May(trust.Stop, stored); err != nil {
		return nil, err
	}
	op.Job = stored.Number
	op.Target = job.String()
	audit := auditEntry(caller, op.Verb+"Job", stored, op.Message)
	if err := s.engine.Operate(ctx, op, audit); err != nil {
		return nil, err
	}
	return s.store.Operation(ctx, op.Name)
}

// operationName is derived from the request id if there is one, so that a repeat finds its operation.
func operationName(job model.JobName, verb string, request uuid.NullUUID) store.OperationName {
	id := uuid.New()
	if request.Valid {
		id = uuid.NewSHA1(request.UUID, []byte(verb+" "+job.ID))
	}
	return store.OperationName{Project: job.Project, Location: job.Location, ID: "operation-" + id.String()}
}
