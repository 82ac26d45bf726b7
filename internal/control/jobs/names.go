package jobs

import (
	"strings"

	"github.com/google/uuid"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

// CheckScope refuses a project or a location whose name is malformed.
func CheckScope(project, location string) error {
	if err := jobspec.CheckScope("the project", project); err != nil {
		return err
	}
	return jobspec.CheckScope("the location", location)
}

// CheckListScope is CheckScope for a list, which also takes store.AnyScope.
func CheckListScope(project, location string) error {
	wellFormed := func(scope string) string {
		if scope == store.AnyScope {
			return "any"
		}
		return scope
	}
	return CheckScope(wellFormed(project), wellFormed(location))
}

// CheckTask refuses an index that is past a job's last task.
func CheckTask(job *store.Job, task int) error {
	if task >= job.Tasks.Total() {
		return model.NotFound.Errorf("job %s has no task %d; its last is %d", job.Name.ID, task, job.Tasks.Total()-1)
	}
	return nil
}

func errNameTaken(name model.JobName) error {
	return model.AlreadyExists.Errorf("job %s already exists; choose another id, or delete that job", name)
}

// parseRequestID reads the optional key with which a caller makes a request safe to repeat.
func parseRequestID(text string) (uuid.NullUUID, error) {
	if text == "" {
		return uuid.NullUUID{}, nil
	}
	id, err := uuid.Parse(text)
	if err != nil || id == uuid.Nil {
		return uuid.NullUUID{}, model.InvalidArgument.Errorf("requestId must be a UUID that is not all zeros, not %q", text)
	}
	return uuid.NullUUID{UUID: id, Valid: true}, nil
}

// newUID makes a uid in Google's form: 38 characters, with the job's id first and a 0 last.
func newUID(id string) string {
	const length, maxPrefix = 38, 20
	prefix := strings.TrimRight(model.Truncate(id, maxPrefix), "-")
	return model.Truncate(prefix+"-"+uuid.NewString(), length-1) + "0"
}
