package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/store"
)

// Operate begins a cancellation or a deletion. The operation is done once the
// job has no task left on any node.
func (e *Engine) Operate(ctx context.Context, op store.Operation, by string) error {
	return e.change(ctx, func(t *term) error {
		op.CreateTime = t.now
		j := t.liveJob(op.Job)
		if j == nil {
			op.EndTime = t.now
			if t.changes.AddOperation(op); op.Verb == store.VerbDelete {
				t.changes.DeleteJob(op.Job)
			}
			return nil
		}
		t.changes.AddOperation(op)
		switch {
		case op.Verb == store.VerbDelete && j.State != model.JobDeleting:
			t.tellWho(j, "Job is deleted", by)
			t.setState(j, model.JobDeleting)
		case j.State.Active():
			t.tellWho(j, "Job is cancelled", by)
			t.setState(j, model.JobCancelling)
		}
		t.stopAll(j, model.StopCancelled)
		t.abandon(j)
		t.update(j)
		return nil
	})
}

// tellWho records who has stopped a job or run it again.
func (t *term) tellWho(j *job, what, user string) {
	t.addEvent(j, model.EventOperationalInfo, what+" by "+user+".")
}

// ofTasks begins a sentence on some tasks of a job.
func ofTasks(tasks []int) string {
	const mostNamed = 20
	switch {
	case len(tasks) == 1:
		return fmt.Sprintf("Task %d is", tasks[0])
	case len(tasks) > mostNamed:
		return fmt.Sprintf("%d tasks are", len(tasks))
	}
	return "Tasks " + indexes.Fold(tasks) + " are"
}

// Hold keeps a job from starting more tasks, or lets it again.
func (e *Engine) Hold(ctx context.Context, stored *store.Job, held bool, by string) error {
	return e.change(ctx, func(t *term) error {
		j := t.liveJob(stored.Number)
		switch {
		case j == nil || !j.State.Active():
			return model.FailedPrecondition.Errorf("job %s has ended or is being stopped, so it can be neither held nor released", stored.Name.ID)
		case j.Held == held:
		case held:
			t.tellWho(j, "Job is held", by)
		default:
			t.tellWho(j, "Job is released", by)
		}
		j.Held = held
		t.update(j)
		return nil
	})
}

// CancelTasks stops some tasks of a job for good, and lets the others go on.
func (e *Engine) CancelTasks(ctx context.Context, number int64, tasks []int, by string) error {
	return e.change(ctx, func(t *term) error {
		j := t.liveJob(number)
		if j == nil || !j.goesOn() {
			return nil
		} else if j.place.Demand.Gang > 1 {
			return model.FailedPrecondition.Errorf("the tasks of job %s run together, so only the whole job can be cancelled", j.name().ID)
		}
		var running, waiting []int
		for _, task := range tasks {
			if a := j.live[task]; a != nil {
				t.stop(a, model.StopCancelled)
				running = append(running, task)
			} else if task >= j.NextTask && task < j.Tasks.Total() && !j.IsDropped(task) {
				waiting = append(waiting, task)
			}
		}
		j.reruns = slices.DeleteFunc(j.reruns, func(r rerun) bool {
			_, named := slices.BinarySearch(tasks, r.task)
			if named {
				waiting = append(waiting, r.task)
			}
			return named
		})
		if cancelled := slices.Sorted(slices.Values(slices.Concat(running, waiting))); len(cancelled) > 0 {
			t.tellWho(j, ofTasks(cancelled)+" cancelled", by)
		}
		t.drop(j, waiting)
		return nil
	})
}

func (t *term) drop(j *job, tasks []int) {
	if len(tasks) == 0 {
		return
	}
	for _, task := range tasks {
		t.moveTask(j, task, model.TaskPending, model.TaskUnexecuted)
	}
	t.touchJob(j)
	j.Dropped = slices.Sorted(slices.Values(slices.Concat(j.Dropped, tasks)))
	j.dropsMoved = true
	t.update(j)
}

// Requeue starts a job's running tasks again, or the named ones of them, without using a
// retry. A job that has finished runs again as a whole.
func (e *Engine) Requeue(ctx context.Context, number int64, tasks []int, by Requester) error {
	return e.change(ctx, func(t *term) error {
		j := t.liveJob(number)
		if j == nil && tasks == nil {
			return t.reopen(number, by, model.TaskFailed, model.TaskSucceeded)
		}
		var running []int
		if j != nil {
			running = j.liveAmong(tasks)
		}
		if len(running) == 0 {
			return model.FailedPrecondition.Errorf("no such task of job %d is running", number)
		}
		if err := t.checkPermitted(j); err != nil {
			return err
		}
		t.tellWho(j, ofTasks(running)+" requeued", by.User)
		for _, task := range running {
			t.stop(j.live[task], model.StopRequeued)
		}
		return nil
	})
}

// liveAmong lists, in order, those of some tasks that are on nodes. Nil stands for all tasks.
func (j *job) liveAmong(tasks []int) []int {
	if tasks == nil {
		return slices.Sorted(maps.Keys(j.live))
	}
	return slices.DeleteFunc(slices.Clone(tasks), func(task int) bool { return j.live[task] == nil })
}

// Retry runs the tasks of a finished job again that did not succeed.
func (e *Engine) Retry(ctx context.Context, number int64, by Requester) error {
	return e.change(ctx, func(t *term) error { return t.reopen(number, by, model.TaskFailed) })
}

// reopen makes a finished job's tasks pending that have not run, or have ended in these
// states. Those that were dropped stay so.
func (t *term) reopen(number int64, by Requester, states ...model.TaskState) error {
	t.commit() // the job is read back, with whatever this turn has done to it
	stored, err := t.leader.Job(t.ctx, number)
	if err != nil {
		return err
	}
	was, p := stored.State, &stored.Progress
	counts := model.TaskCounts{Unexecuted: len(p.Dropped)}
	if !slices.Contains(states, model.TaskSucceeded) {
		counts.Succeeded = p.Tasks.Succeeded
	}
	counts.Pending = p.Tasks.Total() - counts.Total()
	if err := t.checkRetry(stored, counts.Pending); err != nil {
		return err
	}
	if by.User == stored.Owner { // The token that submitted the job may have been replaced since.
		stored.Grantor = by.Grantor
	}
	if err := t.checkPermitted(newJob(stored)); err != nil {
		return err
	}
	open, err := t.leader.LatestAttempts(t.ctx, []int64{number}, append(states, model.TaskPending)...)
	if !t.check(err) {
		return err
	}
	for i, a := range open {
		open[i].FalseStarts = 0
		if a.State != model.TaskPending {
			open[i].State, open[i].NextRetry = model.TaskPending, 0
		}
	}
	t.changes.ReopenTasks(number, states...)
	t.changes.SaveGrantor(number, stored.Grantor)

	*p = store.Progress{Number: number, Version: p.Version, State: model.JobQueued, NextTask: p.NextTask, Dropped: p.Dropped, Tasks: counts, Waits: p.Waits, Images: p.Images}
	t.changes.AddJobEvent(number, model.Event{Type: model.EventStatusChanged, Time: t.now, Description: explain.JobChanged(stored.Name, was, p.State, "")})
	stored.CreateTime = t.now // for the limit on time in the queue
	j := t.admit(stored, open)
	t.tellWho(j, "Job is run again", by.User)
	if len(j.Images) > 0 {
		t.addEvent(j, model.EventOperationalInfo, "Its images keep their digests; submit the job again to run a newer push.")
	}
	t.notifyOfJob(j)
	t.tellDependants(j)
	return nil
}

func (t *term) checkRetry(j *store.Job, tasks int) error {
	pool := j.Demand.Pool
	switch {
	case !j.State.Finished():
		return model.FailedPrecondition.Errorf("job %s is %s; only a job that has finished can be retried", j.Name.ID, j.State)
	case tasks == 0:
		return model.FailedPrecondition.Errorf("job %s has no failed task", j.Name.ID)
	case pool != "" && !slices.ContainsFunc(t.config.Pools, func(p model.Pool) bool { return p.Name == pool }):
		return model.FailedPrecondition.Errorf("the pool %s of job %s no longer exists; submit the job again", pool, j.Name.ID)
	}
	return nil
}
