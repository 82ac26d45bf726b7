package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// Attempt is an attempt with what only the engine needs of it.
type Attempt struct {
	model.Attempt
	Job       int64
	NextRetry int // the Retry of the attempt to follow, if State is PENDING
	NodeIndex int
	Barrier   int // the last runnable index at which it waited, or NoBarrier
	Stopping  model.StopReason
	Ahead     bool // it has no place of its own yet
	// FalseStarts is how often nodes have failed to start the task since it last used a retry.
	FalseStarts int
}

// NoBarrier is the Barrier of an attempt that has reached none.
const NoBarrier = -1

// ID names the attempt.
func (a *Attempt) ID() model.AttemptID {
	return model.AttemptID{Job: a.Job, Task: a.Task, Number: a.Number}
}

const attemptColumns = `a.job, a.task, a.number, a.retry, a.next_retry, a.state, a.node, a.zone, a.node_index, a.devices,
	a.barrier, a.stopping, a.assign_time, a.start_time, a.end_time, a.outcome, a.ahead, a.false_starts`

func attemptFields(a *Attempt) []any {
	return []any{
		&a.Job, &a.Task, &a.Number, &a.Retry, &a.NextRetry, (*string)(&a.State), &a.Node, &a.Zone, &a.NodeIndex, &a.Devices,
		&a.Barrier, (*string)(&a.Stopping), &a.AssignTime, nullable(&a.StartTime), nullable(&a.EndTime), &a.Outcome, &a.Ahead, &a.FalseStarts,
	}
}

const isLatest = `NOT EXISTS (SELECT FROM attempts later WHERE later.job = a.job AND later.task = a.task AND later.number > a.number)`

// Task is a task with all its attempts, oldest first.
type Task struct {
	Index    int
	State    model.TaskState
	Attempts []model.Attempt
	Events   []TaskEvent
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
		if job, err = jobByName(ctx, tx, q.Job, Brief); err != nil {
			return err
		}
		if tasks, err = startedTasks(ctx, tx, job, q); err != nil {
			return fmt.Errorf("read the tasks of %s: %w", q.Job, err)
		}
		tasks = job.withUnstarted(tasks, q)
		return nil
	})
	return job, tasks, err
}

// withUnstarted adds the tasks that have no attempt.
func (j *Job) withUnstarted(tasks []Task, q TaskQuery) []Task {
	if slices.Contains(q.States, model.TaskUnexecuted) {
		for _, index := range j.Dropped {
			if index >= q.From && index < j.NextTask {
				tasks = append(tasks, Task{Index: index, State: model.TaskUnexecuted})
			}
		}
		slices.SortStableFunc(tasks, func(a, b Task) int { return a.Index - b.Index })
		tasks = slices.CompactFunc(tasks, func(a, b Task) bool { return a.Index == b.Index })
	}
	for index := max(q.From, j.NextTask); index < j.Tasks.Total() && len(tasks) < q.Limit; index++ {
		state := j.shownAs(model.TaskPending)
		if j.IsDropped(index) {
			state = model.TaskUnexecuted
		}
		if slices.Contains(q.States, state) {
			tasks = append(tasks, Task{Index: index, State: state})
		}
	}
	return tasks[:min(len(tasks), q.Limit)]
}

// shownAs maps a stored state to the task's. Giving up on a job's pending tasks
// writes no row for each: the job's counts say that there are none.
func (j *Job) shownAs(stored model.TaskState) model.TaskState {
	if stored == model.TaskPending && j.Tasks.Pending == 0 {
		return model.TaskUnexecuted
	}
	return stored
}

func startedTasks(ctx context.Context, tx pgx.Tx, job *Job, q TaskQuery) ([]Task, error) {
	stored := slices.DeleteFunc(slices.Clone(q.States), func(s model.TaskState) bool { return s == model.TaskPending })
	if slices.Contains(q.States, job.shownAs(model.TaskPending)) {
		stored = append(stored, model.TaskPending)
	}
	indexes, err := collect(ctx, tx, whole[int],
		`SELECT a.task FROM attempts a WHERE a.job = $1 AND a.task >= $2 AND a.state = ANY ($3) AND `+isLatest+` ORDER BY a.task LIMIT $4`,
		job.Number, q.From, stored, q.Limit)
	if err != nil || len(indexes) == 0 {
		return nil, err
	}
	attempts, err := collect(ctx, tx, attemptFields,
		`SELECT `+attemptColumns+` FROM attempts a WHERE a.job = $1 AND a.task = ANY ($2) ORDER BY a.task, a.number`, job.Number, indexes)
	if err != nil {
		return nil, err
	}
	events, err := collect(ctx, tx, func(e *TaskEvent) []any {
		return []any{&e.Attempt.Task, &e.Attempt.Number, &e.Type, &e.Description, &e.Time}
	}, `SELECT task, attempt, type, description, time FROM task_events WHERE job = $1 AND task = ANY ($2) ORDER BY task, attempt, seq`,
		job.Number, indexes)
	if err != nil {
		return nil, err
	}

	tasks := make([]Task, len(indexes))
	task := func(index int) *Task {
		at, _ := slices.BinarySearch(indexes, index)
		return &tasks[at]
	}
	for _, a := range attempts {
		t := task(a.Task)
		t.Index, t.State, t.Attempts = a.Task, job.shownAs(a.State), append(t.Attempts, a.Attempt)
	}
	for _, e := range events {
		t := task(e.Attempt.Task)
		t.Events = append(t.Events, e)
	}
	return tasks, nil
}

// Attempts lists a job's attempts by task and number, from one on, up to a last task.
func (s *Store) Attempts(ctx context.Context, from model.AttemptID, lastTask, limit int) ([]Attempt, error) {
	return collect(ctx, s.pool, attemptFields, `SELECT `+attemptColumns+` FROM attempts a
WHERE a.job = $1 AND (a.task, a.number) >= ($2, $3) AND a.task <= $4 ORDER BY a.task, a.number LIMIT $5`,
		from.Job, from.Task, from.Number, lastTask, limit)
}
