package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
)

// Detail is how much of a job to read.
type Detail int

// The degrees of detail.
const (
	Brief      Detail = iota // enough for Summary, and to decide who may stop it
	WithDemand               // and Demand, Grantor, ReopenTime, Cause, Failure, Waits, Met and Images
	WithSpec                 // Brief, and Demand, Spec, Extras and Events
	ForSummary               // only what Summary needs, for a long list
)

// defaultsColumns are Demand.Defaults. An earlier release did not store that an sbatch job names no memory.
// To look up a key is several times cheaper than @>, so that comes last.
const defaultsColumns = `, (j.demand->'defaults'->'cpu')::bool IS TRUE, (j.demand->'defaults'->'memory')::bool IS TRUE
	OR (j.demand->'slurm' ? 'memoryPerNode') IS FALSE AND j.demand @> '{"slurm": {}, "perTask": {"memoryMib": 1}}'`

func (d Detail) query() string {
	columns := `j.number, j.project, j.location, j.id, j.uid, j.owner, j.priority, j.queue, j.create_time,
	s.version, s.state, s.pending, s.assigned, s.running, s.succeeded, s.failed, s.unexecuted,
	s.start_time, s.end_time, s.reason, s.cancelled, s.cancelled_by`
	if d != ForSummary {
		columns += `, s.held, s.next_task, s.update_time, s.dropped`
	}
	switch d {
	case ForSummary:
		columns += defaultsColumns
	case Brief:
		columns += defaultsColumns + `, coalesce(j.demand->>'unixUser', '')`
	case WithDemand:
		columns += `, j.demand, j.grantor, s.cause, s.failure, s.waits, s.images, s.reopen_time, s.met`
	case WithSpec:
		columns += `, j.demand, j.spec, j.extras,
		ARRAY(SELECT (e.type, e.description, e.time) FROM job_events e WHERE e.job = j.number ORDER BY e.position)`
	}
	return `SELECT ` + columns + ` FROM jobs j JOIN job_states s ON s.job = j.number `
}

func (d Detail) fields(j *Job) []any {
	fields := []any{
		&j.Number, &j.Name.Project, &j.Name.Location, &j.Name.ID, &j.UID, &j.Owner, &j.Priority, &j.Queue, &j.CreateTime,
		&j.Version, (*string)(&j.State),
		&j.Tasks.Pending, &j.Tasks.Assigned, &j.Tasks.Running, &j.Tasks.Succeeded, &j.Tasks.Failed, &j.Tasks.Unexecuted,
		nullable(&j.StartTime), nullable(&j.EndTime), &j.Reason, &j.Tasks.Cancelled, &j.CancelledBy,
	}
	if d != ForSummary {
		fields = append(fields, &j.Held, &j.NextTask, &j.UpdateTime, &j.Dropped)
	}
	switch d {
	case ForSummary:
		fields = append(fields, &j.Demand.Defaults.CPU, &j.Demand.Defaults.Memory)
	case Brief:
		fields = append(fields, &j.Demand.Defaults.CPU, &j.Demand.Defaults.Memory, &j.Demand.UnixUser)
	case WithDemand:
		fields = append(fields, &j.Demand, &j.Grantor, (*string)(&j.Cause), &j.Failure, &j.Waits, &j.Images, nullable(&j.ReopenTime), &j.Met)
	case WithSpec:
		fields = append(fields, &j.Demand, &j.Spec, &j.Extras, &j.Events)
	}
	return fields
}

// Job reads a job by its name.
func (s *Store) Job(ctx context.Context, name model.JobName, detail Detail) (*Job, error) {
	return jobByName(ctx, s.pool, name, detail)
}

func jobByName(ctx context.Context, q querier, name model.JobName, detail Detail) (*Job, error) {
	return oneJob(ctx, q, name.String(), detail, `j.project = $1 AND j.location = $2 AND j.id = $3`, name.Project, name.Location, name.ID)
}

// JobByNumber reads a job by its number.
func (s *Store) JobByNumber(ctx context.Context, number int64, detail Detail) (*Job, error) {
	return jobByNumber(ctx, s.pool, number, detail)
}

func jobByNumber(ctx context.Context, q querier, number int64, detail Detail) (*Job, error) {
	return oneJob(ctx, q, "number "+strconv.FormatInt(number, 10), detail, `j.number = $1`, number)
}

func oneJob(ctx context.Context, q querier, what string, detail Detail, where string, args ...any) (*Job, error) {
	jobs, err := collect(ctx, q, detail.fields, detail.query()+`WHERE NOT j.deleted AND `+where, args...)
	if err != nil {
		return nil, fmt.Errorf("read job %s: %w", what, err)
	}
	if len(jobs) == 0 {
		return nil, model.NotFound.Errorf("job %s was not found", what)
	}
	return &jobs[0], nil
}

// AnyScope, as a project or location, matches them all.
const AnyScope = "-"

// JobQuery selects and orders jobs.
type JobQuery struct {
	Project, Location string
	Filter            filter.Expr // nil for all
	ByName            bool        // else by creation
	Descending        bool
	After             *JobCursor
	Limit             int
	Detail            Detail
}

// JobCursor is a job's place in either order. It keeps its meaning when jobs
// are added or deleted, so no page repeats or skips one.
type JobCursor struct {
	Number int64
	Name   model.JobName
}

// maxPageBytes ends a page of large jobs early.
const maxPageBytes = 16 << 20

// Jobs visits up to Limit jobs, and says whether more follow. Each visit gets the same Job, filled anew.
func (s *Store) Jobs(ctx context.Context, q JobQuery, visit func(*Job)) (more bool, err error) {
	sql, args, err := q.sql()
	if err != nil {
		return false, err
	}
	rows, err := s.pool.Query(ctx, sql, args...)
	if err != nil {
		return false, fmt.Errorf("list jobs: %w", err)
	}
	defer rows.Close()
	var job Job
	fields := q.Detail.fields(&job)
	for count, size := 0, 0; rows.Next(); count++ {
		if count == q.Limit || size > maxPageBytes {
			return true, nil
		}
		job = Job{}
		if err := rows.Scan(fields...); err != nil {
			return false, fmt.Errorf("list jobs: %w", err)
		}
		size += len(job.Spec)
		visit(&job)
	}
	return false, rows.Err()
}

func (q JobQuery) sql() (string, []any, error) {
	var args params
	where := []string{"NOT j.deleted"}
	if q.Project != AnyScope {
		where = append(where, "j.project = "+args.add(q.Project))
	}
	if q.Location != AnyScope {
		where = append(where, "j.location = "+args.add(q.Location))
	}
	if q.Filter != nil {
		condition, err := args.condition(q.Filter)
		if err != nil {
			return "", nil, err
		}
		where = append(where, condition)
	}

	beyond, direction := " > ", ""
	if q.Descending {
		beyond, direction = " < ", " DESC"
	}
	key := []string{"j.number"}
	if q.ByName {
		key = []string{"j.project", "j.location", "j.id"}
	}
	switch {
	case q.After == nil:
	case q.ByName:
		name := q.After.Name
		where = append(where, fmt.Sprintf("(j.project, j.location, j.id)%s(%s, %s, %s)",
			beyond, args.add(name.Project), args.add(name.Location), args.add(name.ID)))
	default:
		where = append(where, "j.number"+beyond+args.add(q.After.Number))
	}
	sql := q.Detail.query() + "WHERE " + strings.Join(where, " AND ") +
		" ORDER BY " + strings.Join(key, direction+", ") + direction + " LIMIT " + args.add(q.Limit+1)
	return sql, args, nil
}

// Locations lists those in which a project has jobs.
func (s *Store) Locations(ctx context.Context, project string) ([]string, error) {
	// Steps from one location to the next in the index, however many jobs each has.
	return collect(ctx, s.pool, whole[string], `
WITH RECURSIVE found(location) AS (
	SELECT min(location) FROM jobs WHERE project = $1 AND NOT deleted
	UNION ALL
	SELECT (SELECT min(location) FROM jobs WHERE project = $1 AND NOT deleted AND location > found.location)
	FROM found WHERE location IS NOT NULL
)
SELECT location FROM found WHERE location IS NOT NULL`, project)
}

// JobEvent is a status event with its place among the job's.
type JobEvent struct {
	model.Event
	Position int64
}

// JobEvents reads a job's events after a position.
func (s *Store) JobEvents(ctx context.Context, job, after int64) ([]JobEvent, error) {
	return collect(ctx, s.pool, func(e *JobEvent) []any { return []any{&e.Position, &e.Type, &e.Description, &e.Time} },
		`SELECT position, type, description, time FROM job_events WHERE job = $1 AND position > $2 ORDER BY position`, job, after)
}
