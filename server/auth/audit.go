package auth

import (
	"context"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Audit records a change that has been made, if an admin made it. The change cannot
// be undone any more, so a failure to record it goes to the server's log.
func (g *Guard) Audit(ctx context.Context, caller trust.Caller, action, target, detail string) {
	g.audit(ctx, caller, store.AuditEntry{AuditEntry: entryOf(caller, action, target, detail)})
}

// AuditExpiring is Audit for changes that come in any number. Their entries are kept for as long as jobs are.
func (g *Guard) AuditExpiring(ctx context.Context, caller trust.Caller, action, target, detail string) {
	g.audit(ctx, caller, store.AuditEntry{AuditEntry: entryOf(caller, action, target, detail), Expires: true})
}

func entryOf(caller trust.Caller, action, target, detail string) model.AuditEntry {
	return model.AuditEntry{User: caller.User, Action: action, Target: target, Detail: model.Truncate(detail, model.MaxAuditDetailBytes)}
}

func (g *Guard) audit(ctx context.Context, caller trust.Caller, entry store.AuditEntry) {
	if caller.Role != trust.Admin {
		return
	}
	if err := g.options.Store.Audit(context.WithoutCancel(ctx), entry); err != nil {
		g.options.Logger.Error("a change is missing from the audit log", "entry", entry, "error", err)
	}
}
