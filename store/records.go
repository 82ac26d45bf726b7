package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// RecordQuery selects jobs with numbers above After.
type RecordQuery struct {
	Project    string
	Numbers    []int64   // nil for any
	EndedSince time.Time // leaves out the jobs that had ended before
	Steps      bool
	After      int64
}

// TaskBatch is the tasks of a job from index From up to, but not including, To. It was read
// at one moment together with Job, so the two agree about each of those tasks.
type TaskBatch struct {
	Job      *Job
	From, To int
	Attempts []Attempt // the latest of each task that has had one, in order
}

// RecordVisitor is given one job after another: first the job's tasks and then its
// steps, each in any number of batches, and then its end. No database connection is
// in use during a call, so a visitor may be slow.
type RecordVisitor interface {
	Tasks(TaskBatch) error
	Steps([]model.JobStep) error
	// EndJob gets the job as it was last read. If the job may still wait for
	// others, results says how far those have come.
	EndJob(job *Job, results map[int64]record.Result) error
}

// recordLimits bound what Records holds in memory, whatever the size of the jobs.
type recordLimits struct {
	pageJobs                          int
	batchJobs, batchTasks, batchSteps int
}

// Records visits a page of jobs in the order of their numbers, with the latest attempt of each
// task. It returns the After of the next page, or 0 if there is none.
func (s *Store) Records(ctx context.Context, q RecordQuery, visitor RecordVisitor) (next int64, err error) {
	limits := recordLimits{pageJobs: 500, batchJobs: 100, batchTasks: 500, batchSteps: 500}
	reader := recordReader{store: s, query: q, visitor: visitor, recordLimits: limits}
	return reader.visitPage(ctx)
}

// recordReader is one call of Records.
type recordReader struct {
	recordLimits
	store   *Store
	query   RecordQuery
	visitor RecordVisitor
}

// jobSize is a job with the number of its tasks that have an attempt or may soon have one.
type jobSize struct {
	number int64
	tasks  int
}

func (r *recordReader) visitPage(ctx context.Context) (next int64, err error) {
	page, err := r.findJobs(ctx)
	if err != nil {
		return 0, fmt.Errorf("list jobs: %w", err)
	}
	if len(page) > r.pageJobs {
		page = page[:r.pageJobs]
		next = page[len(page)-1].number
	}
	for len(page) > 0 {
		numbers := r.firstGroup(page)
		page = page[len(numbers):]
		group, err := r.readGroup(ctx, numbers, 0)
		if err != nil {
			return 0, err
		}
		for i := range group.jobs {
			if err := r.visitJob(ctx, &group.jobs[i], group); err != nil {
				return 0, err
			}
		}
	}
	return next, nil
}

// findJobs lists the jobs of the page, and one more if there is another page.
func (r *recordReader) findJobs(ctx context.Context) ([]jobSize, error) {
	q := r.query
	var args params
	where := []string{"NOT j.deleted", "j.number > " + args.add(q.After)}
	if q.Project != AnyScope {
		where = append(where, "j.project = "+args.add(q.Project))
	}
	if q.Numbers != nil {
		where = append(where, "j.number = ANY ("+args.add(q.Numbers)+")")
	}
	if !q.EndedSince.IsZero() {
		where = append(where, "(s.end_time IS NULL OR s.end_time >= "+args.add(q.EndedSince)+")")
	}
	sql := `SELECT j.number, s.next_task + s.pending FROM jobs j JOIN job_states s ON s.job = j.number
WHERE ` + strings.Join(where, " AND ") + ` ORDER BY j.number LIMIT ` + args.add(r.pageJobs+1)
	return collect(ctx, r.store.pool, func(j *jobSize) []any { return []any{&j.number, &j.tasks} }, sql, args...)
}

// firstGroup takes as many jobs as fit in one batch together, and at least one.
func (r *recordReader) firstGroup(jobs []jobSize) (numbers []int64) {
	tasks := 0
	for _, job := range jobs[:min(len(jobs), r.batchJobs)] {
		tasks += job.tasks
		if tasks > r.batchTasks && len(numbers) > 0 {
			break
		}
		numbers = append(numbers, job.number)
	}
	return numbers
}

// recordGroup is some jobs with one batch of the tasks of each, as they stood at one moment.
type recordGroup struct {
	jobs     []Job
	attempts map[int64][]Attempt
	steps    map[int64][]model.JobStep // nil if they were not read, or do not fit in one batch
	results  map[int64]record.Result
}

// readGroup reads jobs with their tasks from an index on. It leaves out jobs that have been deleted.
func (r *recordReader) readGroup(ctx context.Context, numbers []int64, from int) (*recordGroup, error) {
	group := &recordGroup{}
	err := r.store.snapshot(ctx, func(tx pgx.Tx) (err error) {
		group.jobs, err = collect(ctx, tx, WithDemand.fields,
			WithDemand.query()+`WHERE NOT j.deleted AND j.number = ANY ($1) AND j.number BETWEEN $2 AND $3 ORDER BY j.number`,
			numbers, numbers[0], numbers[len(numbers)-1])
		if err != nil {
			return err
		}
		group.attempts, err = latestAttempts(ctx, tx, numbers, from, from+r.batchTasks)
		if err != nil {
			return err
		}
		if r.query.Steps && from == 0 {
			group.steps, err = r.groupSteps(ctx, tx, numbers)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the records of jobs: %w", err)
	}
	group.results, err = r.awaitedResults(ctx, group.jobs)
	return group, err
}

// latestAttempts reads, for each of some jobs, the latest attempts of the tasks in a range.
func latestAttempts(ctx context.Context, tx pgx.Tx, jobs []int64, from, to int) (map[int64][]Attempt, error) {
	// The lateral join makes it one short walk through the index for each job, whatever the table's statistics say.
	attempts, err := collect(ctx, tx, attemptFields, `SELECT `+attemptColumns+` FROM unnest($1::bigint[]) AS wanted (job), LATERAL (
	SELECT DISTINCT ON (task) * FROM attempts WHERE job = wanted.job AND task >= $2 AND task < $3 ORDER BY task DESC, number DESC
) a ORDER BY a.job, a.task`, jobs, from, to)
	if err != nil {
		return nil, err
	}
	byJob := make(map[int64][]Attempt, len(jobs))
	first := 0
	for i := range attempts {
		job := attempts[i].Job
		if job != attempts[first].Job {
			first = i
		}
		byJob[job] = attempts[first : i+1]
	}
	return byJob, nil
}

// awaitedResults reads how far the jobs have come that others may still wait for. It leaves out
// counterparts, of which there may be 100,000.
func (r *recordReader) awaitedResults(ctx context.Context, jobs []Job) (map[int64]record.Result, error) {
	var awaited []model.Dependency
	for i := range jobs {
		for _, dependency := range jobs[i].OpenDependencies(&jobs[i].Demand) {
			dependency.Pairing = nil
			awaited = append(awaited, dependency)
		}
	}
	if awaited == nil {
		return nil, nil
	}
	return resultsFor(ctx, r.store.pool, awaited)
}

// visitJob begins with what a group holds of a job, and reads the rest if the job is larger than that.
func (r *recordReader) visitJob(ctx context.Context, job *Job, group *recordGroup) error {
	for from := 0; ; from += r.batchTasks {
		batch := TaskBatch{Job: job, From: from, To: from + r.batchTasks, Attempts: group.attempts[job.Number]}
		isLast := batch.To >= job.NextTask
		if isLast {
			batch.To = job.Tasks.Total() // the remaining tasks have no rows to read
		}
		if err := r.visitor.Tasks(batch); err != nil {
			return err
		}
		if isLast {
			break
		}
		var err error
		group, err = r.readGroup(ctx, []int64{job.Number}, batch.To)
		if err != nil {
			return err
		}
		if len(group.jobs) == 0 {
			return deletedWhileListed(job.Number)
		}
		job = &group.jobs[0]
	}
	if r.query.Steps {
		if err := r.visitSteps(ctx, job, group); err != nil {
			return err
		}
	}
	return r.visitor.EndJob(job, group.results)
}

// deletedWhileListed fails a listing that has passed on a part of a job and cannot read the rest.
func deletedWhileListed(job int64) error {
	return model.Unavailable.Errorf("job number %d was deleted while it was being listed; try again", job)
}
