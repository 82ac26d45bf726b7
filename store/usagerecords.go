package store

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// UsageRecordQuery selects up to Limit records of attempts, from the one named From on.
type UsageRecordQuery struct {
	Project    string
	Jobs       []int64 // nil for any
	EndedSince time.Time
	From       model.AttemptID
	Limit      int
}

// UsageRecord is what is kept of an attempt for good.
type UsageRecord struct {
	Attempt
	Queue string
	// Of has the job's name, owner, state and time of creation, and a part of its demand. The records of a job share it.
	Of *Job
}

// UsageRecords lists records by job, task and attempt.
func (s *Store) UsageRecords(ctx context.Context, q UsageRecordQuery) (records []UsageRecord, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		if q.From.Job == 0 && q.Jobs == nil && !q.EndedSince.IsZero() {
			// Without the sum, Postgres would look for the minimum by walking through all older records.
			err := tx.QueryRow(ctx, `SELECT coalesce(min(job + 0), $2) FROM usage_attempts WHERE end_time >= $1`, q.EndedSince, int64(math.MaxInt64)).Scan(&q.From.Job)
			if err != nil {
				return err
			}
		}
		records, err = q.read(ctx, tx)
		if err != nil {
			return err
		}
		return addUsageJobs(ctx, tx, records)
	})
	if err != nil {
		return nil, fmt.Errorf("read the records of use: %w", err)
	}
	return records, nil
}

func (q *UsageRecordQuery) read(ctx context.Context, tx pgx.Tx) ([]UsageRecord, error) {
	args := params{q.From.Job, q.From.Task, q.From.Number, q.EndedSince, q.Limit}
	where := `(job, task, attempt) >= ($1, $2, $3) AND end_time >= $4`
	if q.Project != AnyScope {
		where += ` AND project = ` + args.add(q.Project)
	}
	if q.Jobs != nil {
		where += ` AND job = ANY (` + args.add(q.Jobs) + `)`
	}
	// Each page would otherwise sort all the records that follow it.
	if _, err := tx.Exec(ctx, `SET LOCAL enable_sort = off`); err != nil {
		return nil, err
	}
	return collect(ctx, tx, func(r *UsageRecord) []any {
		r.Reserved = &model.Resources{}
		return []any{
			&r.Job, &r.Task, &r.Number, &r.Queue, &r.Node, &r.AssignTime, &r.StartTime, &r.EndTime, (*string)(&r.State), &r.Outcome,
			&r.Reserved.CPUMilli, &r.Reserved.MemoryMiB, &r.Reserved.Devices, (*int64)(&r.Usage.CPUTime), &r.Usage.PeakMemoryBytes,
		}
	}, `SELECT job, task, attempt, queue, node, start_time, start_time, end_time, state, coalesce(outcome, '{}'),
	(cpus * 1000)::bigint, memory_mib::bigint, nullif(devices, '')::json, least(cpu_used * 1e9, 9e18)::bigint, peak_memory
FROM usage_attempts WHERE `+where+` ORDER BY job, task, attempt LIMIT $5`, args...)
}

func addUsageJobs(ctx context.Context, tx pgx.Tx, records []UsageRecord) error {
	numbers := make([]int64, len(records))
	for i := range records {
		numbers[i] = records[i].Job
	}
	jobs, err := collect(ctx, tx, func(j *Job) []any {
		return []any{&j.Number, &j.Name.Project, &j.Name.Location, &j.Name.ID, &j.Owner, &j.CreateTime, &j.Demand, (*string)(&j.State)}
	}, `SELECT number, project, location, id, owner, create_time, demand, coalesce((SELECT state FROM job_states WHERE job = number), $2)
FROM usage_jobs WHERE number = ANY ($1)`, numbers, string(model.JobDeleting))
	byNumber := make(map[int64]*Job, len(jobs))
	for i := range jobs {
		byNumber[jobs[i].Number] = &jobs[i]
	}
	for i := range records {
		records[i].Of = byNumber[records[i].Job]
	}
	return err
}
