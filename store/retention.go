package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// These keep each step of a removal too small to hold up a commit.
const (
	rowsAtOnce = 500
	jobsAtOnce = 100
)

// ExpireJobs takes one small step in removing the jobs that ended before a time, and what
// else is as old. It reports whether there may be more to do.
func (s *Store) ExpireJobs(ctx context.Context, before time.Time) (more bool, err error) {
	for _, statement := range []string{
		// A job's result stays for as long as another waits on it.
		`WITH awaited AS MATERIALIZED (
			SELECT (d->>'number')::bigint AS job FROM job_states s JOIN jobs j ON j.number = s.job, jsonb_array_elements(j.demand->'after') d
			WHERE s.end_time IS NULL AND (s.next_task = 0 OR j.demand @> '{"after": [{"eachTask": true}]}' OR j.demand ? 'afterIsLate')
		), old AS (
			DELETE FROM job_states WHERE end_time < $1 AND job = ANY (ARRAY(
				SELECT job FROM job_states WHERE end_time < $1 AND job NOT IN (SELECT job FROM awaited) ORDER BY end_time LIMIT $2))
			RETURNING job
		), gone AS (
			DELETE FROM jobs WHERE number IN (SELECT job FROM old) RETURNING project, uid, demand
		), outputs AS (` + queueOutputPurges + `)
		INSERT INTO purges SELECT job FROM old ON CONFLICT (job) DO UPDATE SET job = excluded.job`,
		`DELETE FROM operations WHERE ctid = ANY (ARRAY(SELECT ctid FROM operations WHERE end_time < $1 LIMIT $2))`,
		`DELETE FROM notifications WHERE ctid = ANY (ARRAY(SELECT ctid FROM notifications WHERE time < $1 LIMIT $2))`,
		`DELETE FROM audit WHERE ctid = ANY (ARRAY(SELECT ctid FROM audit WHERE expires AND time < $1 LIMIT $2))`,
		`DELETE FROM node_changes WHERE ctid = ANY (ARRAY(SELECT ctid FROM node_changes WHERE time < $1 LIMIT $2))`,
	} {
		result, err := s.pool.Exec(ctx, statement, before, rowsAtOnce)
		if err != nil {
			return false, err
		}
		if result.RowsAffected() == rowsAtOnce {
			return true, nil
		}
	}
	return false, nil
}

// Part is a table whose rows may expire before their jobs.
type Part struct {
	table string
	// remove deletes up to $2 rows of the jobs in $1, and counts them.
	remove string
}

// isExpiryNotice picks the one row that stands for all that has expired of a job's logs.
const isExpiryNotice = `(task = 0 AND attempt = 0 AND seq = -1)`

// The parts of a job.
var (
	Logs = Part{"logs", `
WITH gone AS (
	DELETE FROM logs WHERE ctid = ANY (` + someLogs("NOT "+isExpiryNotice) + `) RETURNING job
), notices AS (
	INSERT INTO logs (job, task, attempt, seq, runnable, stream, time, data)
	SELECT number, 0, 0, -1, 0, 'notice', now(), convert_to(E'candor: earlier output was removed, because it was older than --log-retention\n', 'UTF8')
	FROM jobs WHERE number IN (SELECT job FROM gone) AND NOT deleted ON CONFLICT DO NOTHING
)
SELECT count(*) FROM gone`}
	Samples = Part{"samples", `
WITH gone AS (DELETE FROM samples WHERE ctid = ANY (ARRAY(SELECT ctid FROM samples WHERE job = ANY ($1) LIMIT $2)) RETURNING job)
SELECT count(*) FROM gone`}
)

// ExpireRows is ExpireJobs for one part of the jobs. It remembers how far it has come.
func (s *Store) ExpireRows(ctx context.Context, part Part, before time.Time) (more bool, err error) {
	var done time.Time
	setting := Setting(part.table + "-expired")
	if err := s.Setting(ctx, setting, &done); err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return false, err
	}
	var jobs []int64
	var last time.Time
	err = s.pool.QueryRow(ctx, `SELECT array_agg(job), max(end_time) FROM (
	SELECT job, end_time FROM job_states WHERE end_time > $1 AND end_time < $2 ORDER BY end_time FETCH FIRST $3 ROWS WITH TIES) old`,
		done, before, jobsAtOnce).Scan(&jobs, nullable(&last))
	if err != nil || jobs == nil {
		return false, err
	}
	var removed int
	var removal pgx.Batch
	// The notice of expiry draws its position under this lock, as every row of a log does. It is
	// taken before any row is deleted, because a writer that holds it may wait for such a row.
	removal.Queue(takeLock, outputLock)
	removal.Queue(part.remove, jobs, rowsAtOnce).QueryRow(func(row pgx.Row) error { return row.Scan(&removed) })
	if err := s.pool.SendBatch(ctx, &removal).Close(); err != nil {
		return false, err
	}
	if removed > 0 {
		return true, nil
	}
	var changes Changes
	queueRecount(&changes.batch, jobs)
	changes.SaveSetting(setting, last)
	if err := s.pool.SendBatch(ctx, &changes.batch).Close(); err != nil {
		return false, err
	}
	return true, nil
}
