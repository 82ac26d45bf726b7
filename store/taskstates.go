package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// TaskStates visits each of a job's tasks in order, without its history, and returns the job's version at that moment.
func (s *Store) TaskStates(ctx context.Context, number int64, visit func(*Task)) (version int64, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		job, err := jobByNumber(ctx, tx, number, Brief)
		if err != nil {
			return err
		}
		version = job.Version
		for from := 0; from < job.Tasks.Total(); from += maxTaskWindow {
			tasks, err := tasksBetween(ctx, tx, job, from, min(from+maxTaskWindow, job.Tasks.Total()))
			if err != nil {
				return err
			}
			for i := range tasks {
				visit(&tasks[i])
			}
		}
		return nil
	})
	return version, err
}

// tasksBetween reads the states of the tasks from one index up to, but not including, another.
func tasksBetween(ctx context.Context, tx pgx.Tx, job *Job, from, to int) ([]Task, error) {
	tasks := make([]Task, to-from)
	for i := range tasks {
		t := &tasks[i]
		t.Index = from + i
		switch {
		case job.IsDropped(t.Index):
			t.State = model.TaskUnexecuted
		case t.Index >= job.NextTask:
			t.State = shownAs(job, model.TaskPending)
		default:
			t.State = model.TaskSucceeded
		}
	}
	if from >= job.NextTask {
		return tasks, nil
	}

	// Most tasks that have started have succeeded, so only the others are fetched. One without an attempt has been passed over.
	fields := func(t *Task) []any { return []any{&t.Index, (*string)(&t.State), &t.Cancelled} }
	others, err := collect(ctx, tx, fields, `SELECT task, coalesce(state, 'PENDING'), (state = 'FAILED' AND outcome @> '{"stopped": "CANCELLED"}') IS TRUE
FROM generate_series($2::int, $3::int - 1) AS task FULL JOIN (
	SELECT DISTINCT ON (task) task, state, outcome FROM attempts WHERE job = $1 AND task >= $2 AND task < $3 ORDER BY task DESC, number DESC
) latest USING (task) WHERE state IS DISTINCT FROM 'SUCCEEDED'`, job.Number, from, min(to, job.NextTask))
	if err != nil {
		return nil, err
	}
	for _, t := range others {
		if !job.IsDropped(t.Index) {
			t.State = shownAs(job, t.State)
			tasks[t.Index-from] = t
		}
	}
	return tasks, nil
}

// shownAs maps a stored state to the one that users see. When a job gives up on its pending
// tasks, no row is written for each of them. Only the job's counts say that none is pending.
func shownAs(j *Job, stored model.TaskState) model.TaskState {
	if stored == model.TaskPending && j.Tasks.Pending == 0 {
		return model.TaskUnexecuted
	}
	return stored
}
