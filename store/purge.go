package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Purge removes one small batch of the rows that deleted jobs left behind, and
// reports whether any may remain.
func (s *Store) Purge(ctx context.Context) (more bool, err error) {
	jobs, err := collect(ctx, s.pool, whole[int64], `SELECT job FROM purges ORDER BY job LIMIT $1`, jobsAtOnce)
	if err != nil || len(jobs) == 0 {
		return false, err
	}
	if err := s.keepTaskResults(ctx, jobs); err != nil {
		return false, err
	}
	// Attempts go first, because no late report can add a row without them.
	more, err = s.purgeTable(ctx, "attempts", jobs)
	if err != nil || more {
		return more, err
	}
	// This waits for a writer that has still seen the attempts.
	if _, err := s.pool.Exec(ctx, takeLock, outputLock); err != nil {
		return false, err
	}
	result, err := s.pool.Exec(ctx, `DELETE FROM logs WHERE ctid = ANY (`+someLogs("true")+`)`, jobs, rowsAtOnce)
	if err != nil {
		return false, fmt.Errorf("purge the logs of deleted jobs: %w", err)
	}
	if result.RowsAffected() > 0 {
		return true, nil
	}
	for _, table := range []string{"samples", "attempt_usage", "steps", "task_events", "job_events", "job_instances"} {
		more, err := s.purgeTable(ctx, table, jobs)
		if err != nil || more {
			return more, err
		}
	}
	var batch pgx.Batch
	queueRecount(&batch, jobs)
	batch.Queue(`DELETE FROM purges WHERE job = ANY ($1)`, jobs)
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return false, fmt.Errorf("finish the purge of deleted jobs: %w", err)
	}
	return true, nil
}

// someLogs is an array of the ctids of up to $2 rows of the logs of the jobs in $1 that meet a condition.
// They hold about 4 MiB at most, because deleting a row writes as much to the write-ahead log as the row holds.
func someLogs(condition string) string {
	return `ARRAY(SELECT ctid FROM (
	SELECT ctid, sum(octet_length(data)) OVER (ROWS UNBOUNDED PRECEDING) - octet_length(data) AS earlier
	FROM logs WHERE job = ANY ($1) AND ` + condition + ` LIMIT $2) candidates WHERE earlier < 4 << 20)`
}

func (s *Store) purgeTable(ctx context.Context, table string, jobs []int64) (more bool, err error) {
	result, err := s.pool.Exec(ctx,
		`DELETE FROM `+table+` WHERE ctid = ANY (ARRAY(SELECT ctid FROM `+table+` WHERE job = ANY ($1) LIMIT $2))`, jobs, rowsAtOnce)
	if err != nil {
		return false, fmt.Errorf("purge the %s of deleted jobs: %w", table, err)
	}
	return result.RowsAffected() == rowsAtOnce, nil
}
