package cli

import (
	"context"
	"errors"
	"time"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

// taskGroup is the id of a job's only group of tasks.
const taskGroup = "group0"

func hasEnded(state client.TaskState) bool {
	return state == client.TaskStateSucceeded || state == client.TaskStateFailed || state == client.TaskStateUnexecuted
}

// awaitElement waits for one task, however long the rest of its job takes.
func (a *app) awaitElement(ctx context.Context, job jobRef) error {
	if a.junitFile != "" {
		return Usagef("--junit reports on whole jobs, and %s is one element", job.element)
	}
	var state client.TaskState
	for !hasEnded(state) {
		var err error
		state, err = retryUntilAnswered(ctx, a, func() (client.TaskState, error) {
			return a.pollTask(ctx, job, time.Now().Add(longPoll))
		})
		if refusedAs(err, "NOT_FOUND") {
			return errDeleted(job)
		}
		if err != nil {
			return err
		}
	}
	ending := a.endingOf(ctx, job, state)
	a.screen.say(view.Escape(job.element + ": " + string(ending)))
	if state == client.TaskStateSucceeded {
		return nil
	}
	if ending == view.TaskCancelled {
		return errReported
	}
	// An error is ignored, so that the exit code is the task's even if the server has gone since.
	if why, err := a.explain(ctx, job); err == nil {
		a.sayWhy(why)
	}
	return errReported
}

// awaitElementStop is awaitStop for one task that has been cancelled.
func (a *app) awaitElementStop(ctx context.Context, job jobRef, deadline time.Time) string {
	state, err := a.pollTask(ctx, job, deadline)
	if err != nil || !hasEnded(state) {
		return "told to stop"
	}
	if state == client.TaskStateUnexecuted {
		return string(view.TaskCancelled)
	}
	return string(a.endingOf(ctx, job, state))
}

// endingOf says how a task has ended. Google's API calls a cancelled task FAILED, so its last attempt has to tell.
func (a *app) endingOf(ctx context.Context, job jobRef, state client.TaskState) client.TaskState {
	var task view.Task
	task.Status.State = state
	task.Attempts, _ = a.attemptsOf(ctx, job, maxPage) // Without them, the state is still true.
	return task.ShownState()
}

// pollTask returns the state of a task once it has ended or the deadline has passed.
func (a *app) pollTask(ctx context.Context, job jobRef, deadline time.Time) (client.TaskState, error) {
	// The job is read before the task, so that no change can fall between the two unseen.
	summary, err := a.poll(ctx, job, nil, 0)
	for err == nil {
		var task client.Task
		task, err = client.Decode[client.Task](a.api.GetTask(ctx, job.project, job.location, job.id, taskGroup, *job.task))
		left := time.Until(deadline).Truncate(time.Millisecond)
		if err != nil || hasEnded(task.Status.State) || left <= 0 {
			return task.Status.State, err
		}
		if finished(summary) {
			return "", errors.New(job.id + " has finished, but " + job.element + " is " + string(task.Status.State))
		}
		seen := summary.Version
		summary, err = a.poll(ctx, job, nil, min(pollInterval, left))
		if err == nil && summary.Version == seen {
			summary, err = a.poll(ctx, job, &seen, left)
		}
	}
	return "", err
}

// attemptsOf returns the first attempts of a job, or of the task that it is narrowed to.
func (a *app) attemptsOf(ctx context.Context, job jobRef, most int) ([]client.Attempt, error) {
	params := &client.ListAttemptsParams{Task: job.task, PageSize: &most}
	page, err := client.Decode[client.AttemptPage](a.api.ListAttempts(ctx, job.project, job.location, job.id, params))
	return page.Attempts, err
}
