package jobs

import (
	"context"

	"github.com/candor-batch/candor/store"
)

// A batch is bounded in jobs and in bytes, so that one commit stays short.
const (
	maxBatchJobs  = 256
	maxBatchBytes = 8 << 20
)

// pendingJob is a submission that waits for its commit.
type pendingJob struct {
	*store.Submission
	done chan error
}

// commit returns once the job is durable, or its name or request id has been found taken.
func (s *Service) commit(ctx context.Context, sub *store.Submission) error {
	job := &pendingJob{Submission: sub, done: make(chan error, 1)}
	select {
	case s.pending <- job:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-job.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Run commits submissions until ctx ends. Those that arrive during one commit
// share the next, so load makes batches larger and no timer delays a lone job.
func (s *Service) Run(ctx context.Context) {
	for {
		select {
		case first := <-s.pending:
			s.commitBatch(ctx, s.fillBatch(first))
		case <-ctx.Done():
			return
		}
	}
}

// fillBatch adds the jobs that are waiting already. It never waits for more.
func (s *Service) fillBatch(first *pendingJob) []*pendingJob {
	batch := []*pendingJob{first}
	size := len(first.Spec)
	for len(batch) < maxBatchJobs && size < maxBatchBytes {
		select {
		case next := <-s.pending:
			batch = append(batch, next)
			size += len(next.Spec)
		default:
			return batch
		}
	}
	return batch
}

func (s *Service) commitBatch(ctx context.Context, batch []*pendingJob) {
	submissions := make([]*store.Submission, len(batch))
	for i, job := range batch {
		submissions[i] = job.Submission
	}
	err := s.store.Submit(ctx, submissions)
	if store.IsBadData(err) && len(batch) > 1 {
		// A job that Postgres refuses must not fail the others, so each is tried alone.
		for i := range batch {
			s.commitBatch(ctx, batch[i:i+1])
		}
		return
	}
	if err == nil {
		s.engine.Submitted(ctx, storedJobs(submissions))
	}
	for _, job := range batch {
		job.done <- err
	}
}

// storedJobs leaves out the submissions whose name or request id was taken.
func storedJobs(submissions []*store.Submission) []*store.Job {
	var stored []*store.Job
	for _, sub := range submissions {
		if sub.Number != 0 {
			stored = append(stored, sub.Job())
		}
	}
	return stored
}
