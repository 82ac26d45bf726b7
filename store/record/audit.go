package record

import "github.com/candor-batch/candor/internal/model"

// AuditEntry is an entry that the engine adds to the audit log, in the transaction of the change itself.
type AuditEntry struct {
	model.AuditEntry
	Expires bool // It is kept only as long as a finished job is.
}
