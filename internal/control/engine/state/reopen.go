package state

import (
	"slices"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// Requester is who asks for a job to run again.
type Requester struct {
	User    string
	Grantor model.Grantor
}

// Reopen runs a finished job again. Its tasks that have not run become pending, and so do
// those that ended in one of the States. Tasks that were cancelled while they waited stay so.
//
// The job must have been read after the last turn was committed, and no input may come between.
type Reopen struct {
	Job    *record.Job
	States []model.TaskState
	// Attempts has the latest attempt of each task that is PENDING or in one of the States.
	Attempts []record.Attempt
	Results  Results
	By       Requester
}

func (in Reopen) apply(m *Machine) error {
	reopened := in.reopenedJob()
	reopened.ReopenTime = m.now
	if err := m.checkReopen(in.Job, reopened.Tasks.Pending); err != nil {
		return err
	}
	if err := m.checkPermitted(newJob(reopened)); err != nil {
		return err
	}
	change := Reopened{Job: reopened.Number, States: in.States, Grantor: reopened.Grantor, By: in.By.User}
	m.turn.Changes.Reopened = append(m.turn.Changes.Reopened, change)
	changed := model.Event{Type: model.EventStatusChanged, Time: m.now, Description: explain.JobChanged(reopened.Name, in.Job.State, reopened.State, "")}
	m.turn.Changes.Events = append(m.turn.Changes.Events, record.JobEvent{Job: reopened.Number, Event: changed})

	j := m.admit(Admit{Job: reopened, Attempts: in.reopenedAttempts(), Results: in.Results})
	m.recordAction(j, "Job is run again", in.By.User)
	if len(j.Images) > 0 {
		m.addEvent(j, model.EventOperationalInfo, "Its images keep their digests; submit the job again to run a newer push.")
	}
	m.capPriority(j)
	m.notifyOfJob(j)
	m.tellDependants(j)
	return nil
}

func (in Reopen) reopenedJob() *record.Job {
	old := &in.Job.Progress
	tasks := model.TaskCounts{Unexecuted: len(old.Dropped)}
	if !slices.Contains(in.States, model.TaskSucceeded) {
		tasks.Succeeded = old.Tasks.Succeeded
	}
	tasks.Pending = old.Tasks.Total() - tasks.Total()

	reopened := *in.Job
	reopened.Progress = record.Progress{
		Number:   old.Number,
		Version:  old.Version,
		State:    model.JobQueued,
		NextTask: old.NextTask,
		Dropped:  old.Dropped,
		Tasks:    tasks,
		Waits:    old.Waits,
		Images:   old.Images,
	}
	if len(old.Dropped) > 0 { // These tasks stay cancelled.
		reopened.CancelledBy = old.CancelledBy
	}
	if reopened.Demand.AfterIsLate {
		reopened.Met = old.Met
	}
	if in.By.User == reopened.Owner { // The token that submitted the job may have been replaced since.
		reopened.Grantor = in.By.Grantor
	}
	return &reopened
}

// reopenedAttempts gives each task that had ended all of its retries again.
func (in Reopen) reopenedAttempts() []record.Attempt {
	attempts := slices.Clone(in.Attempts)
	for i := range attempts {
		a := &attempts[i]
		a.FalseStarts = 0
		if a.State != model.TaskPending {
			a.State = model.TaskPending
			a.NextRetry = 0
		}
	}
	return attempts
}

func (m *Machine) checkReopen(j *record.Job, pending int) error {
	pool := j.Demand.Pool
	poolExists := slices.ContainsFunc(m.config.Pools, func(p model.Pool) bool { return p.Name == pool })
	switch {
	case !j.State.Finished():
		return model.FailedPrecondition.Errorf("job %s is %s; only a job that has finished can be retried", j.Name.ID, j.State)
	case j.Demand.ClientTimeout > 0:
		return model.FailedPrecondition.Errorf("job %s lived only as long as the command that made it; run that command again", j.Name.ID)
	case pending == 0:
		return model.FailedPrecondition.Errorf("job %s has no failed task", j.Name.ID)
	case pool != "" && !poolExists:
		return model.FailedPrecondition.Errorf("the pool %s of job %s no longer exists; submit the job again", pool, j.Name.ID)
	}
	return nil
}
