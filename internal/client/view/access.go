package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/candor-batch/candor/openapi/client"
)

// Tokens renders the table of `candor token list`.
func Tokens(list client.TokenList, now time.Time) string {
	t := newTable("ID", "USER", "ROLE", "PROJECT", "CREATED", "EXPIRES", "UNIX-USER")
	for _, token := range list.Tokens {
		t.add(token.ID, token.User, token.Role, cmp.Or(token.Project, "(all)"), stamp(token.CreateTime, now), stamp(token.ExpireTime, now), token.UnixUser)
	}
	return t.String()
}

// Audit renders the table of `candor audit`, with the newest entry last.
func Audit(page client.AuditPage, now time.Time) string {
	t := newTable("TIME", "USER", "ACTION", "TARGET", "DETAIL")
	for _, e := range slices.Backward(page.Entries) {
		t.add(stamp(e.Time, now), e.User, e.Action, e.Target, e.Detail)
	}
	return t.String()
}
