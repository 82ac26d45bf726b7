package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// Submission is a checked job that is to be stored.
type Submission struct {
	Name       model.JobName
	UID        string
	RequestID  uuid.NullUUID
	Owner      string
	Grantor    model.Grantor
	CreateTime time.Time
	Labels     []Label
	Demand     model.Demand
	Spec       []byte
	Extras     []byte
	Workdir    string   // the job's candor.workdir, or ""
	Notes      []string // each becomes an OPERATIONAL_INFO event

	// Number is set by Submit. It stays 0 if the name or the request id is taken.
	Number int64
}

// Job is the stored job as it stands right after Submit, in every detail.
func (s *Submission) Job() *Job {
	job := &Job{
		Progress: Progress{
			Number: s.Number, State: model.JobQueued, Held: s.Demand.Hold,
			Tasks: model.TaskCounts{Pending: s.Demand.TaskCount}, UpdateTime: s.CreateTime,
		},
		Name: s.Name, UID: s.UID, Owner: s.Owner, Priority: s.Demand.Priority, Queue: s.Demand.Queue, CreateTime: s.CreateTime,
		Demand: s.Demand, Grantor: s.Grantor, Spec: s.Spec, Extras: s.Extras,
	}
	for _, note := range s.Notes {
		job.Events = append(job.Events, model.Event{Type: model.EventOperationalInfo, Description: note, Time: s.CreateTime})
	}
	return job
}

const (
	insertJob = `
WITH job AS (
	INSERT INTO jobs (project, location, id, uid, request_id, owner, create_time, priority, labels, demand, spec, extras, queue, grantor, workdir)
	VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, nullif($15, ''))
	ON CONFLICT DO NOTHING
	RETURNING number
)`
	// insertNotes is left out for a job that has none, since it adds a quarter to the statement's time.
	insertNotes = `, notes AS (
	INSERT INTO job_events (job, time, type, description)
	SELECT number, $7, 'OPERATIONAL_INFO', note FROM job, unnest($18::text[]) note
)`
	insertState = `
INSERT INTO job_states (job, pending, held, update_time) SELECT number, $16, $17, $7 FROM job RETURNING job`
)

func (s *Submission) queueInsert(batch *pgx.Batch) {
	sql := insertJob + insertState
	arguments := []any{
		s.Name.Project, s.Name.Location, s.Name.ID, s.UID, s.RequestID, s.Owner, s.CreateTime, s.Demand.Priority, labelTerms(s.Labels),
		&s.Demand, s.Spec, s.Extras, s.Demand.Queue, s.Grantor, s.Workdir, s.Demand.TaskCount, s.Demand.Hold,
	}
	if len(s.Notes) > 0 {
		sql = insertJob + insertNotes + insertState
		arguments = append(arguments, s.Notes)
	}
	batch.Queue(sql, arguments...).QueryRow(func(row pgx.Row) error {
		err := row.Scan(&s.Number)
		if errors.Is(err, pgx.ErrNoRows) {
			s.Number = 0
			return nil
		}
		return err
	})
}

// Submit stores jobs in one commit.
func (s *Store) Submit(ctx context.Context, jobs []*Submission) error {
	var batch pgx.Batch
	// With this lock, numbers are committed in order, whichever server gives
	// them out. So the engine finds new jobs by remembering one number.
	batch.Queue(takeLock, submitLock)
	for _, j := range jobs {
		j.queueInsert(&batch)
	}
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("store %d jobs: %w", len(jobs), err)
	}
	return nil
}

// JobOfRequest finds the job that a create request made, deleted or not.
func (s *Store) JobOfRequest(ctx context.Context, project, location string, requestID uuid.UUID) (number int64, found bool, err error) {
	numbers, err := collect(ctx, s.pool, whole[int64],
		`SELECT number FROM jobs WHERE project = $1 AND location = $2 AND request_id = $3`, project, location, requestID)
	if err != nil || len(numbers) == 0 {
		return 0, false, err
	}
	return numbers[0], true, nil
}
