package store

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// ResultsFor reads what decides some dependencies, by job. A deleted job has a result, and one that has expired has none.
func (l *Leader) ResultsFor(ctx context.Context, dependencies []model.Dependency) (map[int64]record.Result, error) {
	return resultsFor(ctx, l.conn, dependencies)
}

// SkippedTasks lists the tasks below a job's NextTask that have had no attempt and are not dropped.
func (l *Leader) SkippedTasks(ctx context.Context, job *Job) (tasks []int, err error) {
	err = l.conn.QueryRow(ctx, `SELECT ARRAY(
	SELECT generate_series(0, $2::int - 1) EXCEPT SELECT task FROM attempts WHERE job = $1 EXCEPT SELECT unnest($3::int[]) ORDER BY 1)`,
		job.Number, job.NextTask, job.Dropped).Scan(&tasks)
	return tasks, err
}

// keepTaskResults notes how the tasks of deleted jobs have ended, before their attempts are purged. Any other task was cancelled.
func (s *Store) keepTaskResults(ctx context.Context, jobs []int64) error {
	_, err := s.pool.Exec(ctx, `UPDATE job_states s SET (succeeded_tasks, failed_tasks) = (
	SELECT coalesce(array_agg(task) FILTER (WHERE a.state = 'SUCCEEDED'), '{}'),
		array_agg(task) FILTER (WHERE a.state = 'FAILED' AND a.outcome @> '{"stopped": "CANCELLED"}' IS NOT TRUE)
	FROM (SELECT DISTINCT ON (task) task, state, outcome FROM attempts WHERE job = s.job ORDER BY task DESC, number DESC) a)
WHERE job = ANY ($1) AND state <> 'SUCCEEDED' AND succeeded_tasks IS NULL`, jobs)
	if err != nil {
		return fmt.Errorf("keep the results of deleted jobs' tasks: %w", err)
	}
	return nil
}

// taskRanges are the tasks of several jobs, from each first up to, but not including, each end.
type taskRanges struct {
	jobs         []int64
	firsts, ends []int
}

func (r *taskRanges) add(job int64, first, end int) {
	r.jobs = append(r.jobs, job)
	r.firsts = append(r.firsts, first)
	r.ends = append(r.ends, end)
}

func resultsFor(ctx context.Context, q querier, dependencies []model.Dependency) (map[int64]record.Result, error) {
	var jobs, delayed []int64
	var ranges taskRanges
	for _, d := range dependencies {
		jobs = append(jobs, d.Number)
		switch {
		case d.Part != nil:
			ranges.add(d.Number, d.Part.Task, d.Part.Task+d.Part.Size)
		case d.Pairing != nil:
			ranges.add(d.Number, 0, math.MaxInt32)
		case d.Delay > 0:
			delayed = append(delayed, d.Number)
		}
	}
	type row struct {
		job int64
		record.Result
	}
	rows, err := collect(ctx, q, func(r *row) []any {
		return []any{&r.job, (*string)(&r.State), &r.Started, nullable(&r.EndTime), nullable(&r.LastStart)}
	}, `SELECT job, state, pending + assigned = 0, end_time,
	CASE WHEN job = ANY ($2) THEN (SELECT max(start_time) FROM attempts a WHERE a.job = s.job) END
FROM job_states s WHERE job = ANY ($1)`, jobs, delayed)
	if err != nil {
		return nil, fmt.Errorf("read the results of jobs: %w", err)
	}
	results := make(map[int64]record.Result, len(rows))
	for _, r := range rows {
		results[r.job] = r.Result
	}
	if ranges.jobs == nil {
		return results, nil
	}
	return results, addTaskResults(ctx, q, results, ranges)
}

func addTaskResults(ctx context.Context, q querier, results map[int64]record.Result, ranges taskRanges) error {
	type row struct {
		job       int64
		task      int
		state     model.TaskState
		cancelled bool
		start     time.Time
	}
	rows, err := collect(ctx, q, func(r *row) []any {
		return []any{&r.job, &r.task, (*string)(&r.state), &r.cancelled, nullable(&r.start)}
	}, `WITH wanted AS (SELECT DISTINCT * FROM unnest($1::bigint[], $2::int[], $3::int[]) AS w (job, first, beyond))
SELECT wanted.job, a.task, a.state, a.outcome @> '{"stopped": "CANCELLED"}' IS TRUE, a.start_time FROM wanted, LATERAL (
	SELECT DISTINCT ON (task) task, state, outcome, start_time FROM attempts
	WHERE job = wanted.job AND task >= first AND task < beyond ORDER BY task DESC, number DESC
) a
UNION ALL
SELECT job, task, 'UNEXECUTED', false, NULL FROM wanted JOIN job_states s USING (job), unnest(s.dropped) AS task
WHERE task >= first AND task < beyond
UNION ALL
SELECT job, task, kept.state, false, NULL FROM wanted JOIN job_states s USING (job),
	LATERAL (VALUES ('SUCCEEDED', s.succeeded_tasks), ('FAILED', s.failed_tasks)) AS kept (state, tasks), unnest(kept.tasks) AS task
WHERE task >= first AND task < beyond`, ranges.jobs, ranges.firsts, ranges.ends)
	if err != nil {
		return fmt.Errorf("read the results of tasks: %w", err)
	}
	for _, r := range rows {
		task := record.TaskResultOf(r.state, r.cancelled, r.start)
		result, exists := results[r.job]
		if !exists || task.State == "" {
			continue
		}
		if result.Tasks == nil {
			result.Tasks = map[int]record.TaskResult{}
			results[r.job] = result
		}
		result.Tasks[r.task] = task
	}
	return nil
}
