package jobs

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/record"
)

// Cancellations says what a cancel by a filter has done.
type Cancellations struct {
	Cancelled int `json:"cancelled"`
	// Stopping names the first of the cancelled jobs that had started. They end within their grace periods.
	Stopping []string `json:"stopping"`
	// Refused counts the jobs that the caller may not stop, and Refusals has the first of them.
	Refused  int       `json:"refused"`
	Refusals []Refusal `json:"refusals"`
}

// Refusal says why a job was not cancelled.
type Refusal struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

const (
	// maxNamed bounds each list of Cancellations.
	maxNamed = 1000
	// cancelsPerTurn keeps a large cancel from holding up the engine's other work.
	cancelsPerTurn = 500
	matchesPerPage = 5000
)

// CancelMatching cancels the unfinished jobs that match a filter, as far as the caller may stop them.
// The project or the location may be store.AnyScope.
func (s *Service) CancelMatching(ctx context.Context, caller trust.Caller, project, location, condition string) (*Cancellations, error) {
	if err := caller.Check(trust.Submit, project); err != nil {
		return nil, err
	}
	if err := CheckListScope(project, location); err != nil {
		return nil, err
	}
	expr, err := filter.Parse(condition)
	if err != nil {
		return nil, err
	}
	if expr == nil {
		return nil, model.InvalidArgument.Errorf("filter: an empty one would cancel every job; give a condition, such as labels.workflow=NAME")
	}
	result := &Cancellations{Stopping: []string{}, Refusals: []Refusal{}}
	var waiting, started []engine.Operate
	query := store.JobQuery{Project: caller.Narrow(project), Location: location, Filter: filter.And{expr, isActive}}
	err = s.visitNewestFirst(ctx, query, func(job *store.Job) {
		switch refusal := caller.May(trust.Stop, job); {
		case refusal != nil:
			result.Refused++
			result.Refusals = appendUpToLimit(result.Refusals, Refusal{Name: job.Name.String(), Reason: refusal.Error()})
		case job.State == model.JobQueued:
			waiting = append(waiting, cancelOf(caller, job, condition))
		default:
			started = append(started, cancelOf(caller, job, condition))
			result.Stopping = appendUpToLimit(result.Stopping, job.Name.String())
		}
	})
	if err != nil {
		return nil, err
	}
	// A job is newer than those that it waits for. In this order, no cancel meets the
	// dependency of a job that is still to be cancelled, or frees room for one that waits.
	for batch := range slices.Chunk(append(waiting, started...), cancelsPerTurn) {
		cancelled, err := s.engine.CancelAll(ctx, batch)
		if err != nil {
			return nil, err
		}
		result.Cancelled += cancelled
	}
	return result, nil
}

var isActive = filter.Or{hasState(model.JobQueued), hasState(model.JobScheduled), hasState(model.JobRunning)}

func hasState(state model.JobState) filter.Comparison {
	return filter.Comparison{Path: []string{"state"}, Operator: filter.Equal, Value: string(state)}
}

func (s *Service) visitNewestFirst(ctx context.Context, query store.JobQuery, visit func(*store.Job)) error {
	query.Descending = true
	query.Limit = matchesPerPage
	for {
		var last store.JobCursor
		more, err := s.store.Jobs(ctx, query, func(job *store.Job) {
			last.Number = job.Number
			visit(job)
		})
		if err != nil || !more {
			return err
		}
		query.After = &last
	}
}

func cancelOf(caller trust.Caller, job *store.Job, condition string) engine.Operate {
	name := operationName(job.Name, record.VerbCancel, uuid.NullUUID{})
	return engine.Operate{
		Operation: store.Operation{Name: name, Verb: record.VerbCancel, Job: job.Number, Target: job.Name.String()},
		By:        caller.User,
		Audit:     auditEntry(caller, "cancelJob", job, "filter "+condition),
	}
}

func appendUpToLimit[T any](list []T, item T) []T {
	if len(list) == maxNamed {
		return list
	}
	return append(list, item)
}
