package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// TaskStates visits the state of each of a job's tasks in order, and returns the job's version at that moment.
func (s *Store) TaskStates(ctx context.Context, number int64, visit func(model.TaskState)) (version int64, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		job, err := jobByNumber(ctx, tx, number, Brief)
		if err != nil {
			return err
		}
		version = job.Version
		for from := 0; from < job.Tasks.Total(); from += maxTaskWindow {
			states, err := statesBetween(ctx, tx, job, from, min(from+maxTaskWindow, job.Tasks.Total()))
			if err != nil {
				return err
			}
			for _, state := range states {
				visit(state)
			}
		}
		return nil
	})
	return version, err
}

// statesBetween reads the states of the tasks from one index up to, but not including, another.
func statesBetween(ctx context.Context, tx pgx.Tx, job *Job, from, to int) ([]model.TaskState, error) {
	states := make([]model.TaskState, to-from)
	for i := range states {
		switch task := from + i; {
		case job.IsDropped(task):
			states[i] = model.TaskUnexecuted
		case task >= job.NextTask:
			states[i] = shownAs(job, model.TaskPending)
		default:
			states[i] = model.TaskSucceeded
		}
	}
	if from >= job.NextTask {
		return states, nil
	}

	// Most tasks that have started have succeeded, so only the others are fetched.
	others, err := collect(ctx, tx, func(t *Task) []any { return []any{&t.Index, (*string)(&t.State)} }, `SELECT task, state FROM (
	SELECT DISTINCT ON (task) task, state FROM attempts WHERE job = $1 AND task >= $2 AND task < $3 ORDER BY task DESC, number DESC
) latest WHERE state <> 'SUCCEEDED'`, job.Number, from, to)
	if err != nil {
		return nil, err
	}
	for _, t := range others {
		if !job.IsDropped(t.Index) {
			states[t.Index-from] = shownAs(job, t.State)
		}
	}
	return states, nil
}

// shownAs maps a stored state to the one that users see. When a job gives up on its pending
// tasks, no row is written for each of them. Only the job's counts say that none is pending.
func shownAs(j *Job, stored model.TaskState) model.TaskState {
	if stored == model.TaskPending && j.Tasks.Pending == 0 {
		return model.TaskUnexecuted
	}
	return stored
}
