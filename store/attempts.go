package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// The column "ahead" holds Prefetched.
const attemptColumns = `a.job, a.task, a.number, a.retry, a.next_retry, a.state, a.node, a.zone, a.node_index, a.devices,
	a.barrier, a.stopping, a.assign_time, a.start_time, a.end_time, a.outcome, a.ahead, a.false_starts, a.ended_as, a.rerun, a.amendments, a.reserved, a.unstarted,
	coalesce(a.outcome->'usage', (SELECT u.usage FROM attempt_usage u WHERE (u.job, u.task, u.attempt) = (a.job, a.task, a.number)), '{}')`

func attemptFields(a *Attempt) []any {
	return []any{
		&a.Job, &a.Task, &a.Number, &a.Retry, &a.NextRetry, (*string)(&a.State), &a.Node, &a.Zone, &a.NodeIndex, &a.Devices,
		&a.Barrier, (*string)(&a.Stopping), &a.AssignTime, nullable(&a.StartTime), nullable(&a.EndTime), &a.Outcome, &a.Prefetched, &a.FalseStarts,
		(*string)(&a.EndedAs), &a.Rerun, &a.Amendments, &a.Reserved, &a.Unstarted, &a.Usage,
	}
}

// isLatest holds for a row `a` of attempts if its task has no later attempt.
const isLatest = `NOT EXISTS (SELECT FROM attempts later WHERE later.job = a.job AND later.task = a.task AND later.number > a.number)`

// Attempts lists up to limit attempts of a job by task and number, from one attempt on and up to a last task.
func (s *Store) Attempts(ctx context.Context, from model.AttemptID, lastTask, limit int) (attempts []Attempt, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		// Without statistics of a new job, Postgres would read and sort all of its remaining attempts for each page.
		if _, err := tx.Exec(ctx, `SET LOCAL enable_sort = off`); err != nil {
			return err
		}
		attempts, err = collect(ctx, tx, attemptFields, attemptPageSQL, from.Job, from.Task, from.Number, lastTask, limit)
		return err
	})
	return attempts, err
}

const attemptPageSQL = `SELECT ` + attemptColumns + ` FROM attempts a
WHERE a.job = $1 AND a.task BETWEEN $2 AND $4 AND (a.task, a.number) >= ($2, $3) ORDER BY a.task, a.number LIMIT $5`
