package state

import (
	"fmt"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// Whereabouts says where a task runs. Node is empty if the task is not running.
type Whereabouts struct {
	Attempt model.AttemptID
	Node    string
}

// Locate finds a running task that a caller wants to enter. Entering runs new code with the
// job's rights, so only a trusted caller may enter a job that has lost one of them.
func (m *Machine) Locate(number int64, task int, isTrusted bool) (Whereabouts, error) {
	j := m.liveJob(number)
	if j == nil {
		return Whereabouts{}, nil
	}
	a := j.live[task]
	if a == nil || a.State != model.TaskRunning {
		return Whereabouts{}, nil
	}
	if forbidden := j.sched.Forbidden; forbidden != nil && !isTrusted {
		return Whereabouts{}, model.PermissionDenied.Errorf("NOT_PERMITTED: job %s cannot be entered: %s", j.name().ID, m.subject(j, false).Forbidden(forbidden))
	}
	if !a.node.Info.Has(model.FeatureStreams) {
		return Whereabouts{}, model.FailedPrecondition.Errorf("task %d of job %s cannot be entered, because node %s has an agent of an earlier release", task, j.name().ID, a.Node)
	}
	return Whereabouts{Attempt: a.ID(), Node: a.Node}, nil
}

// Enter records that somebody enters a running attempt.
type Enter struct {
	Attempt model.AttemptID
	Purpose string // such as "exec of a shell"
	// IsRepeat leaves it out of the job's events, which have the same entry already.
	IsRepeat bool
	Audit    record.AuditEntry
}

func (in Enter) apply(m *Machine) error {
	j := m.liveJob(in.Attempt.Job)
	if j == nil {
		return model.FailedPrecondition.Errorf("the task has ended")
	}
	if !in.IsRepeat {
		m.addRepeatableEvent(j, fmt.Sprintf("Task %d is entered by %s: %s.", in.Attempt.Task, in.Audit.User, in.Purpose))
	}
	m.audit(in.Audit)
	return nil
}
