package trust

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Action is something that a caller does to a job. Its value is the verb of a refusal.
type Action string

// The actions.
const (
	// Stop cancels, holds or deletes a job.
	Stop Action = "stop"
	// Run retries, requeues or releases a job, which then runs with its owner's rights.
	Run Action = "retry, requeue or release"
	// Change updates a job or signals it, either of which steers what runs with its owner's rights.
	Change Action = "update or signal"
	// Enter runs a command or a step in a job's task, or reaches a port of it.
	Enter Action = "enter"
	// ReadEnvironment shows the variables that a job has captured from its owner's shell.
	ReadEnvironment Action = "read the environment of"
)

// May decides whether the caller may do an action on a job, whichever API asks.
// Every action but Stop needs the job's whole Demand.
func (c Caller) May(action Action, job *store.Job) error {
	rule := Submit
	if action == ReadEnvironment {
		rule = Read
	}
	if err := c.Check(rule, job.Name.Project); err != nil {
		return err
	}
	if c.Trusted {
		return nil
	}
	if action == Stop {
		return c.mayStop(job)
	}
	// The owner's name is not enough here: a project's admin can make a token with any name.
	if !job.Demand.Confined {
		return model.PermissionDenied.Errorf("job %s runs with the rights of an admin of the whole cluster, so only such an admin may %s it", job.Name.ID, action)
	}
	if person := job.Demand.UnixUser; person != "" {
		if c.UnixUser == person {
			return nil
		}
		return model.PermissionDenied.Errorf("job %s runs as the Unix user %s, so only a token of that Unix user or an admin of the whole cluster may %s it", job.Name.ID, person, action)
	}
	standsForOwner := c.User == job.Owner || c.Role == Admin
	if IsPersonal(job) && !standsForOwner {
		return model.PermissionDenied.Errorf("job %s acts as %s, so only that user or an admin may %s it", job.Name.ID, job.Owner, action)
	}
	return nil
}

// mayStop is for a submitter of the job's project. Stopping uses none of the owner's rights, so the owner's name is enough.
func (c Caller) mayStop(job *store.Job) error {
	person := job.Demand.UnixUser
	isOwn := c.UnixUser == person || c.User == job.Owner
	if person == "" || isOwn || c.Role == Admin {
		return nil
	}
	return model.PermissionDenied.Errorf("job %s runs as the Unix user %s, so only that person or an admin may %s it", job.Name.ID, person, Stop)
}

// IsPersonal reports whether a job carries its owner's variables, and a token that acts
// as its owner. The jobs of sbatch do.
func IsPersonal(job *store.Job) bool { return job.Demand.JobToken }
