package engine

import (
	"context"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Requester is who asks for a job to run again.
type Requester = state.Requester

// Operate is a cancellation or a deletion.
type Operate = state.Operate

// Update is a job's new demand.
type Update = state.Update

// ErrOutdated refuses an Update that was made from an earlier revision of its job.
var ErrOutdated = state.ErrOutdated

// applyToJob is for an input about a job, which another server may have stored a moment ago.
func (e *Engine) applyToJob(ctx context.Context, number int64, input state.Input) error {
	return e.call(ctx, request{change: func(t *term) error {
		t.admitThrough(number)
		return t.apply(input)
	}})
}

// Operate begins a cancellation or a deletion, for the user of the audit entry.
func (e *Engine) Operate(ctx context.Context, op store.Operation, audit store.AuditEntry) error {
	return e.applyToJob(ctx, op.Job, state.Operate{Operation: op, By: audit.User, Audit: audit})
}

// CancelAll cancels several jobs in one turn, and counts those that had not finished.
func (e *Engine) CancelAll(ctx context.Context, cancels []Operate) (int, error) {
	return decide(ctx, e, func(t *term) (cancelled int, err error) {
		for _, cancel := range cancels {
			t.admitThrough(cancel.Operation.Job)
			if !t.machine.IsLive(cancel.Operation.Job) {
				continue
			}
			if err := t.apply(cancel); err != nil {
				return 0, err
			}
			cancelled++
		}
		return cancelled, nil
	})
}

// Update gives a live job a new demand, and stores the spec and the labels that go with it.
func (e *Engine) Update(ctx context.Context, changed *store.Submission, update Update) error {
	return e.call(ctx, request{change: func(t *term) error {
		t.admitThrough(update.Job)
		if update.SetsAfter {
			update.Results = t.readResults(&store.Job{Progress: store.Progress{Number: update.Job}, Demand: update.Demand})
		}
		if err := t.apply(update); err != nil {
			return err
		}
		t.writes.SaveSpec(update.Job, changed)
		return nil
	}})
}

// Hold keeps a job from starting more tasks, or lets it start them again.
func (e *Engine) Hold(ctx context.Context, j *store.Job, held bool, by string) error {
	return e.applyToJob(ctx, j.Number, state.Hold{Job: j.Number, Name: j.Name, Held: held, By: by})
}

// CancelTasks stops some tasks of a job for good, and lets the others go on.
func (e *Engine) CancelTasks(ctx context.Context, number int64, tasks []int, audit store.AuditEntry) error {
	return e.applyToJob(ctx, number, state.CancelTasks{Job: number, Tasks: tasks, By: audit.User, Audit: audit})
}

// Signal sends a signal to a job's running tasks, or to the named ones of them.
func (e *Engine) Signal(ctx context.Context, j *store.Job, tasks []int, d model.Delivery, audit store.AuditEntry) error {
	return e.applyToJob(ctx, j.Number, state.Signal{Job: j.Number, Name: j.Name, Tasks: tasks, Delivery: d, By: audit.User, Audit: audit})
}

// Requeue starts a job's running tasks again, or the named ones of them, without using a
// retry. A job that has finished runs again as a whole. With hold, the job is held before any task can start.
func (e *Engine) Requeue(ctx context.Context, number int64, tasks []int, hold bool, by Requester) error {
	return e.call(ctx, request{change: func(t *term) error {
		if err := t.requeue(number, tasks, by); err != nil {
			return err
		}
		if hold {
			_ = t.apply(state.Hold{Job: number, Held: true, By: by.User}) // A job that is ending needs no hold.
		}
		return nil
	}})
}

func (t *term) requeue(number int64, tasks []int, by Requester) error {
	t.admitThrough(number)
	t.readAdmins()
	if !t.machine.IsLive(number) && tasks == nil {
		return t.reopen(number, by, model.TaskFailed, model.TaskSucceeded)
	}
	return t.apply(state.Requeue{Job: number, Tasks: tasks, By: by.User})
}

// Retry runs the tasks of a finished job again that did not succeed.
func (e *Engine) Retry(ctx context.Context, number int64, by Requester) error {
	return e.call(ctx, request{change: func(t *term) error {
		t.admitThrough(number)
		t.readAdmins()
		return t.reopen(number, by, model.TaskFailed)
	}})
}

// reopen reads a finished job back for the state machine, which has forgotten it.
func (t *term) reopen(number int64, by Requester, states ...model.TaskState) error {
	t.commit() // The job may have finished in this very turn.
	j, err := t.leader.Job(t.ctx, number)
	if err != nil {
		return err
	}
	input := state.Reopen{Job: j, States: states, By: by}
	if j.State.Finished() {
		input.Attempts, err = t.leader.LatestAttempts(t.ctx, []int64{number}, append(slices.Clone(states), model.TaskPending)...)
		t.check(err)
		input.Results = t.readResults(j)
		t.findNeeds(j)
	}
	return t.apply(input)
}

// Explain says why a job's pending tasks do not start, and which of its other tasks are on silent nodes.
func (e *Engine) Explain(ctx context.Context, number int64, seesAll bool) (explain.Wait, error) {
	return decide(ctx, e, func(t *term) (explain.Wait, error) {
		t.admitThrough(number)
		return t.machine.Explain(t.now, number, seesAll), nil
	})
}

// Check says what would keep a job waiting if it were submitted now. It leaves out what its
// pool would say.
func (e *Engine) Check(ctx context.Context, j *store.Job, seesAll bool) (explain.Wait, error) {
	if err := e.awaitUnixUser(ctx, j); err != nil {
		return explain.Wait{}, err
	}
	return decide(ctx, e, func(t *term) (explain.Wait, error) {
		t.admitStored()
		return t.machine.Preview(t.now, j, t.readResults(j), seesAll), nil
	})
}

// answerInterval is how often awaitUnixUser looks for the nodes' answers.
const answerInterval = 20 * time.Millisecond

// awaitUnixUser gives the nodes a moment to look up the Unix user of a new token. Until then, all would seem to lack that user.
func (e *Engine) awaitUnixUser(ctx context.Context, j *store.Job) error {
	if j.Demand.UnixUser == "" {
		return nil
	}
	awaitsAnswer := func(t *term) (bool, error) {
		if !t.machine.KnowsGrantor(j) {
			t.readAdmins()
		}
		return t.machine.AwaitsAnswer(t.now, j.Demand.UnixUser), nil
	}
	for {
		awaits, err := decide(ctx, e, awaitsAnswer)
		if err != nil || !awaits {
			return err
		}
		if !sleep(ctx, answerInterval) {
			return ctx.Err()
		}
	}
}
