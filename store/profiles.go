package store

import (
	"context"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/profile"
)

// SaveStep writes a step of an attempt, new or not.
func (c *Changes) SaveStep(node string, id model.AttemptID, seq int, step *model.JobStep) {
	step.Task, step.Attempt = id.Task, id.Number
	c.batch.Queue(`INSERT INTO steps (job, task, attempt, id, seq, record) SELECT job, task, number, $5, $6, $7`+fromNodesAttempt+`
ON CONFLICT (job, task, attempt, id) DO UPDATE SET seq = $6, record = $7 WHERE steps.seq < $6`, id.Job, id.Task, id.Number, node, step.ID, seq, step)
}

// SaveSamples writes a part of a series, new or not.
func (c *Changes) SaveSamples(node string, id model.AttemptID, seq int, s *agentproto.Samples) {
	c.batch.Queue(`INSERT INTO samples (job, task, attempt, step, rank, name, part, seq, data, unavailable)
SELECT job, task, number, $5, $6, $7, $8, $9, $10, $11`+fromNodesAttempt+`
ON CONFLICT (job, task, attempt, step, rank, name, part) DO UPDATE SET seq = $9, data = $10, unavailable = $11 WHERE samples.seq < $9`,
		id.Job, id.Task, id.Number, node, s.Step, s.Rank, s.Series, s.Part, seq, s.Data, s.Unavailable)
}

// Steps reads the steps of all attempts of a task, in the order of their starts.
func (s *Store) Steps(ctx context.Context, job int64, task int) ([]model.JobStep, error) {
	return collect(ctx, s.pool, whole[model.JobStep],
		`SELECT record FROM steps WHERE job = $1 AND task = $2 ORDER BY attempt, (record->>'startTime')::timestamptz`, job, task)
}

// maxPageValues ends a page of series at the next task.
const maxPageValues = 500_000

// Series reads the series of the tasks from one index to another. If it stops early,
// next is the task to go on from; otherwise it is 0.
func (s *Store) Series(ctx context.Context, job int64, first, last int) (all []model.Series, next int, err error) {
	rows, err := s.pool.Query(ctx, `SELECT p.task, p.attempt, a.node, p.step, p.rank, p.name, p.data, p.unavailable
FROM samples p JOIN attempts a ON (a.job, a.task, a.number) = (p.job, p.task, p.attempt)
WHERE p.job = $1 AND p.task BETWEEN $2 AND $3 ORDER BY p.task, p.attempt, p.step, p.rank, p.name, p.part`, job, first, last)
	if err != nil {
		return nil, 0, err
	}
	defer rows.Close()
	var open *model.Series
	for values := 0; rows.Next(); {
		var part model.Series
		var data []float64
		if err := rows.Scan(&part.Task, &part.Attempt, &part.Node, &part.Step, &part.Rank, &part.Name, &data, &part.Unavailable); err != nil {
			return nil, 0, err
		}
		if open != nil && values > maxPageValues && part.Task != open.Task {
			return all, part.Task, nil
		}
		if open == nil || open.Task != part.Task || open.Attempt != part.Attempt || open.Step != part.Step || open.Rank != part.Rank || open.Name != part.Name {
			all = append(all, part)
			open = &all[len(all)-1]
		}
		if values += len(data) + 100; len(data) > 0 {
			open.Items, open.Unavailable = profile.ItemNames(open.Name), ""
			open.Rows = slices.AppendSeq(open.Rows, slices.Chunk(data, len(open.Items)))
		}
	}
	return all, 0, rows.Err()
}
