package store

import (
	"context"
	"fmt"
	"math"

	"github.com/candor-batch/candor/internal/model"
)

const selectOperations = `SELECT project, location, id, position, verb, job, target, message, create_time, end_time FROM operations `

func operationFields(o *Operation) []any {
	return []any{&o.Name.Project, &o.Name.Location, &o.Name.ID, &o.Position, &o.Verb, &o.Job, &o.Target, &o.Message, &o.CreateTime, nullable(&o.EndTime)}
}

// Operation reads one operation.
func (s *Store) Operation(ctx context.Context, name OperationName) (*Operation, error) {
	found, err := collect(ctx, s.pool, operationFields,
		selectOperations+`WHERE project = $1 AND location = $2 AND id = $3`, name.Project, name.Location, name.ID)
	if err != nil {
		return nil, fmt.Errorf("read operation %s: %w", name, err)
	}
	if len(found) == 0 {
		return nil, model.NotFound.Errorf("operation %s was not found", name)
	}
	return &found[0], nil
}

// OperationQuery selects operations, the newest first.
type OperationQuery struct {
	Project, Location string
	Open, Done        bool  // which kinds to include
	Before            int64 // a Position; 0 starts at the newest
	Limit             int
}

// Operations lists operations.
func (s *Store) Operations(ctx context.Context, q OperationQuery) ([]Operation, error) {
	if q.Before == 0 {
		q.Before = math.MaxInt64
	}
	return collect(ctx, s.pool, operationFields, selectOperations+`
WHERE project = $1 AND $2 IN (location, '-') AND position < $3 AND CASE WHEN end_time IS NULL THEN $4::bool ELSE $5::bool END
ORDER BY position DESC LIMIT $6`, q.Project, q.Location, q.Before, q.Open, q.Done, q.Limit)
}

// ForgetOperation removes the record of an operation. The work goes on.
func (s *Store) ForgetOperation(ctx context.Context, name OperationName) error {
	result, err := s.pool.Exec(ctx, `DELETE FROM operations WHERE project = $1 AND location = $2 AND id = $3`, name.Project, name.Location, name.ID)
	if err == nil && result.RowsAffected() == 0 {
		return model.NotFound.Errorf("operation %s was not found", name)
	}
	return err
}
