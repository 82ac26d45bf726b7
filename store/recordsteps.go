package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// stepStart orders the steps of a task.
const stepStart = `(record->>'startTime')::timestamptz`

// groupSteps reads the steps of the first batch of tasks of some jobs. It returns nil if they are too many.
func (r *recordReader) groupSteps(ctx context.Context, tx pgx.Tx, jobs []int64) (map[int64][]model.JobStep, error) {
	type row struct {
		job  int64
		step model.JobStep
	}
	rows, err := collect(ctx, tx, func(s *row) []any { return []any{&s.job, &s.step} },
		`SELECT job, record FROM unnest($1::bigint[]) AS wanted (number), LATERAL (
	SELECT * FROM steps WHERE job = wanted.number AND task < $2 LIMIT $3
) s ORDER BY job, task, `+stepStart+`, attempt, id LIMIT $3`, jobs, r.batchTasks, r.batchSteps+1)
	if err != nil || len(rows) > r.batchSteps {
		return nil, err
	}
	byJob := map[int64][]model.JobStep{}
	for i := range rows {
		byJob[rows[i].job] = append(byJob[rows[i].job], rows[i].step)
	}
	return byJob, nil
}

// stepKey is a step's place in the order of a job's steps.
type stepKey struct {
	task    int
	start   time.Time
	attempt int
	id      string
}

// keyBefore comes before every step of a task.
func keyBefore(task int) stepKey { return stepKey{task: task, attempt: -1} }

type keyedStep struct {
	key  stepKey
	step model.JobStep
}

// visitSteps passes on the steps that a group holds of a job, or else reads them in batches.
func (r *recordReader) visitSteps(ctx context.Context, job *Job, group *recordGroup) error {
	if group.steps != nil {
		return r.visitor.Steps(group.steps[job.Number])
	}
	after := keyBefore(0)
	for after.task < job.NextTask {
		end := after.task + r.batchTasks
		rows, err := r.readSteps(ctx, job.Number, after, end)
		if err != nil {
			return err
		}
		steps := make([]model.JobStep, len(rows))
		for i := range rows {
			steps[i] = rows[i].step
		}
		if err := r.visitor.Steps(steps); err != nil {
			return err
		}
		after = keyBefore(end)
		if len(rows) == r.batchSteps {
			after = rows[len(rows)-1].key
		}
	}
	return r.checkNotDeleted(ctx, job.Number)
}

// readSteps reads a batch of the steps that follow a key and belong to tasks below end.
func (r *recordReader) readSteps(ctx context.Context, job int64, after stepKey, end int) ([]keyedStep, error) {
	fields := func(s *keyedStep) []any { return []any{&s.key.task, &s.key.start, &s.key.attempt, &s.key.id, &s.step} }
	rows, err := collect(ctx, r.store.pool, fields, `SELECT task, `+stepStart+`, attempt, id, record FROM steps
WHERE job = $1 AND task >= $2 AND task < $6 AND (task, `+stepStart+`, attempt, id) > ($2, $3, $4, $5)
ORDER BY 1, 2, 3, 4 LIMIT $7`, job, after.task, after.start, after.attempt, after.id, end, r.batchSteps)
	if err != nil {
		return nil, fmt.Errorf("read the steps of job %d: %w", job, err)
	}
	return rows, nil
}

// checkNotDeleted proves that earlier reads missed nothing, since a job's rows are removed only after it has been deleted.
func (r *recordReader) checkNotDeleted(ctx context.Context, job int64) error {
	var exists bool
	err := r.store.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM jobs WHERE number = $1 AND NOT deleted)`, job).Scan(&exists)
	if err != nil {
		return fmt.Errorf("read job %d: %w", job, err)
	}
	if !exists {
		return deletedWhileListed(job)
	}
	return nil
}
