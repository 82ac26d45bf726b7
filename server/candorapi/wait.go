package candorapi

import (
	"context"
	"math"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// await calls look now and whenever there is news of a job, until look is done or the time
// is up. It looks one last time then.
func (a *API) await(ctx context.Context, name model.JobName, news engine.News, timeout time.Duration, look func(*store.Job) (done bool, err error)) error {
	job, err := a.Store.Job(ctx, name, store.Brief)
	if err != nil {
		return err
	}
	done, err := look(job)
	if err != nil || done || timeout == 0 {
		return err
	}
	woken, stop := a.Engine.Watch(job.Number, news)
	defer stop()
	deadline := time.NewTimer(timeout)
	defer deadline.Stop()
	timedOut := false
	for {
		// The first round catches what has changed before the watch began.
		job, err = a.Store.JobByNumber(ctx, job.Number, store.Brief)
		if err != nil {
			return err
		}
		done, err = look(job)
		if err != nil || done || timedOut {
			return err
		}
		select {
		case <-woken:
		case <-deadline.C:
			timedOut = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// waitForJob waits for the job's end or, if the caller names a version, for any later version.
func (a *API) waitForJob(r *rest.Request) (any, error) {
	timeout, err := r.Wait("timeout", rest.MaxWait/2)
	if err != nil {
		return nil, err
	}
	news := engine.Finished
	seenVersion := int64(math.MaxInt64)
	if r.Query.Has("version") {
		news = engine.Changed
		seenVersion = int64(r.Int("version"))
	}
	var summary model.JobSummary
	err = a.await(r.Context(), r.JobName(), news, timeout, func(job *store.Job) (bool, error) {
		summary = job.Summary()
		return job.State.Finished() || job.Version > seenVersion, nil
	})
	return summary, err
}
