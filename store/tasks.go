package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// Task is a task with all its attempts, oldest first.
type Task struct {
	Index     int
	State     model.TaskState
	Cancelled bool // Its State is FAILED because a cancel has stopped it.
	Attempts  []Attempt
	Events    []TaskEvent
}

// TaskEvent is an event that a runnable caused.
type TaskEvent struct {
	Attempt model.AttemptID
	Seq     int
	model.Event
}

// TaskQuery selects up to Limit tasks of a job, from an index on.
type TaskQuery struct {
	Job         model.JobName
	States      []model.TaskState
	From, Limit int
}

// Tasks reads tasks in the order of their indexes, with their job.
func (s *Store) Tasks(ctx context.Context, q TaskQuery) (job *Job, tasks []Task, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		job, err = jobByName(ctx, tx, q.Job, Brief)
		if err != nil {
			return err
		}
		tasks, err = findTasks(ctx, tx, job, q)
		if err != nil {
			return fmt.Errorf("read the tasks of %s: %w", q.Job, err)
		}
		if err := addHistory(ctx, tx, job.Number, tasks); err != nil {
			return fmt.Errorf("read the attempts of %s: %w", q.Job, err)
		}
		return nil
	})
	return job, tasks, err
}

// maxTaskWindow is the most tasks whose states are read at once.
const maxTaskWindow = 4096

// findTasks returns the indexes and states of the tasks that a query selects. It looks at one
// range of indexes after another, so that a page costs by the indexes that it spans and
// not by the size of the job, whichever plan Postgres chooses.
func findTasks(ctx context.Context, tx pgx.Tx, job *Job, q TaskQuery) ([]Task, error) {
	var tasks []Task
	from := q.From
	window := min(q.Limit, maxTaskWindow)
	for from < job.Tasks.Total() && len(tasks) < q.Limit {
		to := min(from+window, job.Tasks.Total())
		found, err := tasksBetween(ctx, tx, job, from, to)
		if err != nil {
			return nil, err
		}
		for _, task := range found {
			if len(tasks) < q.Limit && slices.Contains(q.States, task.State) {
				tasks = append(tasks, task)
			}
		}
		from = to
		window = min(2*window, maxTaskWindow)
	}
	return tasks, nil
}

// addHistory reads the attempts and events of tasks that are in the order of their indexes.
func addHistory(ctx context.Context, tx pgx.Tx, job int64, tasks []Task) error {
	if len(tasks) == 0 {
		return nil
	}
	indexes := make([]int, len(tasks))
	for i := range tasks {
		indexes[i] = tasks[i].Index
	}
	task := func(index int) *Task {
		at, _ := slices.BinarySearch(indexes, index)
		return &tasks[at]
	}

	// The range keeps Postgres from testing every row of the job against the list.
	const ofTasks = ` WHERE job = $1 AND task = ANY ($2) AND task BETWEEN $3 AND $4 `
	args := []any{job, indexes, indexes[0], indexes[len(indexes)-1]}
	attempts, err := collect(ctx, tx, attemptFields, `SELECT `+attemptColumns+` FROM attempts a`+ofTasks+`ORDER BY task, number`, args...)
	if err != nil {
		return err
	}
	for i := range attempts {
		t := task(attempts[i].Task)
		t.Attempts = append(t.Attempts, attempts[i])
	}

	eventFields := func(e *TaskEvent) []any {
		return []any{&e.Attempt.Task, &e.Attempt.Number, &e.Type, &e.Description, &e.Time}
	}
	events, err := collect(ctx, tx, eventFields,
		`SELECT task, attempt, type, description, time FROM task_events`+ofTasks+`ORDER BY task, attempt, seq`, args...)
	if err != nil {
		return err
	}
	for _, e := range events {
		t := task(e.Attempt.Task)
		t.Events = append(t.Events, e)
	}
	return nil
}
