package auth

import (
	"context"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

// Audit records a change that has been made, if an admin made it. The change cannot
// be undone any more, so a failure to record it goes to the server's log.
func (g *Guard) Audit(ctx context.Context, caller trust.Caller, action, target, detail string) {
	if caller.Role != trust.Admin {
		return
	}
	entry := model.AuditEntry{User: caller.User, Action: action, Target: target, Detail: model.Truncate(detail, model.MaxAuditDetailBytes)}
	if err := g.options.Store.Audit(context.WithoutCancel(ctx), entry); err != nil {
		g.options.Logger.Error("a change is missing from the audit log", "entry", entry, "error", err)
	}
}
