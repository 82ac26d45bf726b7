package jobs

import (
	"fmt"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// auditEntry describes a cancel or a deletion. It has the job's number and owner, because the job
// may be gone when the log is read, and its name may be another's. The note may be empty.
func auditEntry(caller trust.Caller, action string, job *store.Job, note string) store.AuditEntry {
	detail := fmt.Sprintf("job %d of %s", job.Number, job.Owner)
	if note != "" {
		detail += ": " + note
	}
	entry := model.AuditEntry{User: caller.User, Action: action, Target: job.Name.String(), Detail: model.Truncate(detail, model.MaxAuditDetailBytes)}
	return store.AuditEntry{AuditEntry: entry, Expires: caller.Role != trust.Admin}
}
