package jobs

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// maxFailureKinds bounds the failures of one explanation.
const maxFailureKinds = 20

// Explain says why a job waits and why its tasks failed.
func (s *Service) Explain(ctx context.Context, caller trust.Caller, name model.JobName) (*model.Explanation, error) {
	job, wait, err := s.currentWait(ctx, caller, name, func(number int64) (explain.Wait, error) {
		return s.engine.Explain(ctx, number, caller.SeesAll())
	})
	if err != nil {
		return nil, err
	}
	e := newExplanation(job, wait)
	if err := s.addFailures(ctx, e, job, 0, job.Tasks.Total()-1); err != nil {
		return nil, err
	}
	standing := standingOf(job)
	hasFinalFailure := len(e.Failures) > 0 && e.Failures[0].Final > 0
	if job.State == model.JobFailed && !hasFinalFailure {
		stopped, err := s.store.FirstStopped(ctx, job.Number)
		if err != nil {
			return nil, err
		}
		if stopped != nil {
			standing.Stopped = &stopped.Attempt
		}
	}
	subjectOf(job).Summarize(e, standing)
	if job.Tasks.Pending > 0 {
		subjectOf(job).WarnOfDeadline(e)
	}
	if wait.Stopping != "" {
		e.Summary += " " + wait.Stopping
	}
	return e, nil
}

// ExplainTask is Explain for one of a job's tasks.
func (s *Service) ExplainTask(ctx context.Context, caller trust.Caller, name model.JobName, index int) (*model.Explanation, error) {
	job, wait, err := s.currentWait(ctx, caller, name, func(number int64) (explain.Wait, error) {
		return s.engine.ExplainTask(ctx, number, index, caller.SeesAll())
	})
	if err != nil {
		return nil, err
	}
	task, err := s.readTask(ctx, job, index)
	if err != nil {
		return nil, err
	}
	switch {
	case task.State != model.TaskPending:
		wait = explain.Wait{}
	case !startsNext(job, index):
		wait.Estimate = nil // It is for the job's next task.
	}
	e := newExplanation(job, wait)
	if task.State != model.TaskPending {
		e.History = []model.Wait{}
	}
	size := job.Demand.PartSize()
	first := index - index%size // A task fails with its gang.
	if err := s.addFailures(ctx, e, job, first, first+size-1); err != nil {
		return nil, err
	}
	var latest *model.Attempt
	if len(task.Attempts) > 0 {
		latest = &task.Attempts[len(task.Attempts)-1].Attempt
	}
	standing := standingOf(job)
	standing.MissedDeadline = job.Cause == model.CauseDeadline && !job.IsDropped(index)
	if standing.CancelledBy != "" { // Its tasks may have been cancelled by different people.
		withEvents, err := s.store.JobByNumber(ctx, job.Number, store.WithSpec)
		if err != nil {
			return nil, err
		}
		standing.CancelledBy = explain.Canceller(withEvents.Events, index)
	}
	subjectOf(job).SummarizeTask(e, standing, index, task.State, latest)
	subjectOf(job).WarnOfDeadline(e)
	return e, nil
}

// startsNext reports whether a pending task is the job's next, or starts together with that.
func startsNext(job *store.Job, index int) bool {
	isOneGang := job.Demand.IsGang() && job.Demand.GangSize == 0
	return isOneGang || index < job.NextTask+job.Demand.PartSize()
}

func (s *Service) readTask(ctx context.Context, job *store.Job, index int) (*store.Task, error) {
	if err := CheckTask(job, index); err != nil {
		return nil, err
	}
	anyState := []model.TaskState{model.TaskPending, model.TaskAssigned, model.TaskRunning, model.TaskSucceeded, model.TaskFailed, model.TaskUnexecuted}
	_, tasks, err := s.store.Tasks(ctx, store.TaskQuery{Job: job.Name, States: anyState, From: index, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(tasks) == 0 { // A smaller job has taken the name meanwhile.
		return nil, model.NotFound.Errorf("job %s was not found", job.Name)
	}
	return &tasks[0], nil
}

func subjectOf(job *store.Job) explain.Subject {
	return explain.Subject{Name: job.Name, Number: job.Number, Demand: &job.Demand}
}

func standingOf(job *store.Job) explain.Standing {
	return explain.Standing{Tasks: job.Tasks, Dropped: len(job.Dropped), CancelledBy: job.CancelledBy, Verdict: job.Failure}
}

func (s *Service) addFailures(ctx context.Context, e *model.Explanation, job *store.Job, firstTask, lastTask int) error {
	groups, err := s.store.Failures(ctx, job, firstTask, lastTask, maxFailureKinds)
	subject := subjectOf(job)
	for _, q := range s.engine.Config().Queues {
		if q.Name == job.Queue {
			subject.QueueTimeLimit = q.MaxRunDuration
		}
	}
	for _, g := range groups {
		e.MoreFailures = g.Kinds - len(groups)
		e.Failures = append(e.Failures, subject.Failure(explain.Failures{
			First: g.First.Attempt, Count: g.Count, Final: g.Final, Nodes: g.Nodes, LeastPeak: g.LeastPeak,
			EndOfLog: g.EndOfLog, LogIsPartial: g.LogIsPartial, GoodElsewhere: g.GoodElsewhere,
		}))
	}
	return err
}

// currentWait reads a job together with what it waits for, which is nothing once it has finished.
func (s *Service) currentWait(
	ctx context.Context, caller trust.Caller, name model.JobName, ask func(number int64) (explain.Wait, error),
) (*store.Job, explain.Wait, error) {
	if err := caller.Check(trust.Read, name.Project); err != nil {
		return nil, explain.Wait{}, err
	}
	job, err := s.store.Job(ctx, name, store.WithDemand)
	if err != nil || job.State.Finished() {
		return job, explain.Wait{}, err
	}
	wait, err := ask(job.Number)
	if err != nil {
		return nil, explain.Wait{}, err
	}
	// The engine has brought the job's record up to date, and the job may have ended meanwhile.
	job, err = s.store.JobByNumber(ctx, job.Number, store.WithDemand)
	if err != nil || job.State.Finished() {
		return job, explain.Wait{}, err
	}
	return job, wait, s.checkRetries(ctx, wait.Blockers)
}

// checkRetries keeps a fix from offering a retry that would be refused. The engine knows only how a finished job ended.
func (s *Service) checkRetries(ctx context.Context, blockers []model.Blocker) error {
	numbers := explain.RetriedJobs(blockers)
	if len(numbers) == 0 {
		return nil
	}
	retriable, err := s.store.RetriableJobs(ctx, numbers)
	explain.WithdrawRetries(blockers, retriable)
	return err
}

// newExplanation has empty lists in place of nil ones, which JSON would show as null.
func newExplanation(job *store.Job, wait explain.Wait) *model.Explanation {
	e := &model.Explanation{
		Job: job.Name.String(), State: job.State, Estimate: wait.Estimate, Remedies: wait.Remedies,
		Blockers: append([]model.Blocker{}, wait.Blockers...), Failures: []model.Failure{}, History: []model.Wait{},
	}
	now := time.Now().UTC()
	for _, w := range job.Waits {
		e.History = append(e.History, w.Until(now))
	}
	return e
}
