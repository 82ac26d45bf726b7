package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// The tables job_output and project_output count the bytes of output that are stored. A statement
// that adds output also adds to the counts. After a removal, the jobs are counted again.
// The counts change only under outputLock, so their rows cannot cause a deadlock.

// outputTables are the tables whose rows are counted.
var outputTables = []string{"logs", "samples", "steps", "task_events"}

// These give the bytes for which one row of each table counts. The overhead is about
// what a row takes beside its data, indexes included.
const (
	rowOverhead = `150`
	logBytes    = rowOverhead + ` + octet_length(data)`
	eventBytes  = rowOverhead + ` + octet_length(type) + octet_length(description)`
	stepBytes   = rowOverhead + ` + octet_length(record::text)`
	sampleBytes = rowOverhead + ` + coalesce(octet_length(packed), 8 * cardinality(data), 0) + octet_length(step) + octet_length(unavailable)`
)

const allOutputBytes = `(SELECT coalesce(sum(bytes), 0)::bigint FROM project_output)`

// countAdded ends a statement whose WITH clause has the rows added (job, bytes).
// A job that has expired has no row in jobs, but its count still names its project.
const countAdded = `, by_job AS MATERIALIZED (
	SELECT job, sum(bytes) AS bytes,
		coalesce((SELECT project FROM jobs WHERE number = added.job), (SELECT project FROM job_output o WHERE o.job = added.job)) AS project
	FROM added GROUP BY job
), counted AS (
	INSERT INTO job_output AS o (job, project, bytes) SELECT job, project, bytes FROM by_job WHERE project IS NOT NULL
	ON CONFLICT (job) DO UPDATE SET bytes = o.bytes + excluded.bytes
)
INSERT INTO project_output AS o (project, bytes) SELECT project, sum(bytes) FROM by_job WHERE project IS NOT NULL GROUP BY project
ON CONFLICT (project) DO UPDATE SET bytes = o.bytes + excluded.bytes`

// queueRecount adds the statements that correct the counts of some jobs.
//
// Reading a large job's rows is slow, so it is done before outputLock is taken. Writers change rows and counts
// together, and so the difference between the two stays true. Only another recount could change it.
func queueRecount(batch *pgx.Batch, jobs []int64) {
	batch.Queue(takeLock, recountLock)
	batch.Queue(`
WITH differences AS MATERIALIZED (
	SELECT job, sum(bytes) AS bytes FROM (
		SELECT job, `+logBytes+` AS bytes FROM logs WHERE job = ANY ($1)
		UNION ALL SELECT job, `+sampleBytes+` FROM samples WHERE job = ANY ($1)
		UNION ALL SELECT job, `+stepBytes+` FROM steps WHERE job = ANY ($1)
		UNION ALL SELECT job, `+eventBytes+` FROM task_events WHERE job = ANY ($1)
		UNION ALL SELECT job, -bytes FROM job_output WHERE job = ANY ($1)
	) parts GROUP BY job HAVING sum(bytes) <> 0
), locked AS MATERIALIZED (
	SELECT pg_advisory_xact_lock($2) FROM (SELECT count(*) FROM differences) all_read
), peak AS (
	UPDATE output_state SET peak = greatest(peak, `+allOutputBytes+`) FROM locked WHERE id = 1
), added AS (
	SELECT job, bytes FROM differences, locked
)`+countAdded, jobs, outputLock)
	batch.Queue(`DELETE FROM job_output WHERE job = ANY ($1) AND bytes = 0`, jobs)
}

// CountOldOutput counts the output of a few of the jobs that were stored before
// there were counts. It reports whether any may remain.
func (s *Store) CountOldOutput(ctx context.Context) (more bool, err error) {
	jobs, err := collect(ctx, s.pool, whole[int64],
		`SELECT number FROM jobs WHERE number <= (SELECT uncounted FROM output_state WHERE id = 1) ORDER BY number DESC LIMIT $1`, jobsAtOnce)
	if err != nil || len(jobs) == 0 {
		return false, err
	}
	var batch pgx.Batch
	queueRecount(&batch, jobs)
	batch.Queue(`UPDATE output_state SET uncounted = least(uncounted, $1) WHERE id = 1`, jobs[len(jobs)-1]-1)
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return false, fmt.Errorf("count the output of older jobs: %w", err)
	}
	return true, nil
}

// OutputBytes is how much output each project has stored.
func (s *Store) OutputBytes(ctx context.Context) (byProject map[string]int64, err error) {
	err = s.pool.QueryRow(ctx, `SELECT json_object_agg(project, bytes) FROM project_output WHERE bytes <> 0`).Scan(&byProject)
	return byProject, err
}
