package candorapi

import (
	"context"
	"fmt"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// logFilterOf reads the parameters that all routes for logs share.
func logFilterOf(r *rest.Request, task *int) store.LogFilter {
	return store.LogFilter{Task: task, Attempt: optionalInt(r, "attempt"), Runnable: optionalInt(r, "runnable")}
}

func optionalInt(r *rest.Request, name string) *int {
	if !r.Query.Has(name) {
		return nil
	}
	return new(r.Int(name))
}

// checkRunnable refuses a filter for a runnable that the job does not have.
func (a *API) checkRunnable(ctx context.Context, name model.JobName, f store.LogFilter) error {
	if f.Runnable == nil {
		return nil
	}
	job, err := a.Store.Job(ctx, name, store.WithSpec)
	if err != nil {
		return err
	}
	spec, err := jobspec.Stored(job.Spec, job.Extras)
	if err != nil {
		return err
	}
	last := len(spec.Batch.GetTaskGroups()[0].GetTaskSpec().GetRunnables()) - 1
	if *f.Runnable > last {
		return errPastLast("job "+name.ID, "runnable", *f.Runnable, last)
	}
	return nil
}

// checkAttempt refuses a filter for an attempt that has not been made.
func (a *API) checkAttempt(ctx context.Context, job *store.Job, f store.LogFilter) error {
	if f.Attempt == nil {
		return nil
	}
	last, err := a.Store.LastAttempt(ctx, job.Number, f.Task)
	if err != nil {
		return err
	}
	subject := "job " + job.Name.ID
	if f.Task != nil {
		subject = fmt.Sprintf("task %d of %s", *f.Task, subject)
	}
	// The first attempt's log is empty until it starts, as the whole log is.
	firstMayCome := *f.Attempt == 0 && !job.State.Finished()
	switch {
	case *f.Attempt <= last || firstMayCome:
		return nil
	case last < 0:
		return model.NotFound.Errorf("%s has no attempt %d; it has not run", subject, *f.Attempt)
	}
	return errPastLast(subject, "attempt", *f.Attempt, last)
}

func errPastLast(subject, noun string, asked, last int) error {
	if last == 0 {
		return model.NotFound.Errorf("%s has no %s %d; its only %[2]s is 0", subject, noun, asked)
	}
	return model.NotFound.Errorf("%s has no %s %d; its %[2]ss are 0 to %[4]d", subject, noun, asked, last)
}
