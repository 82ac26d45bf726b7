package candorapi

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
)

func (a *API) createToken(r *rest.Request) (any, error) {
	var asked struct {
		model.Token
		Lifetime model.Duration
	}
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	t, err := r.Caller.Grant(asked.Token, time.Duration(asked.Lifetime), time.Now())
	if err != nil {
		return nil, err
	}
	answer, err := a.issue(r.Context(), &t)
	if err != nil {
		return nil, err
	}
	r.Detail = describeToken(t)
	return answer, nil
}

func describeToken(t model.Token) string {
	text := fmt.Sprintf("token %d for %s, as %s of %s", t.ID, t.User, t.Role, cmp.Or(t.Project, "all projects"))
	if t.UnixUser != "" {
		text += ", with the Unix user " + t.UnixUser
	}
	return text
}

func (a *API) exchangeToken(r *rest.Request) (any, error) {
	t, err := r.Caller.Exchange(time.Now())
	if err != nil {
		return nil, err
	}
	return a.issue(r.Context(), &t)
}

// issue stores a token, which gives it its id. The answer is the only copy of its secret.
func (a *API) issue(ctx context.Context, t *model.Token) (any, error) {
	secret := auth.NewToken()
	if err := a.Store.AddToken(ctx, auth.Hash(secret), t); err != nil {
		return nil, err
	}
	return object{"token": secret, "info": t}, nil
}

func (a *API) listTokens(r *rest.Request) (any, error) {
	tokens, err := a.Store.Tokens(r.Context(), r.Caller.Project)
	return object{"tokens": listed(tokens)}, err
}

func (a *API) revokeToken(r *rest.Request) (any, error) {
	id, _ := strconv.ParseInt(r.Path("token"), 10, 64) // checked against the document
	defer a.Guard.Forget()
	t, err := a.Store.RevokeToken(r.Context(), id, r.Caller.Project)
	if err != nil {
		return nil, err
	}
	r.Detail = describeToken(t)
	return rest.Empty, nil
}

func getCaller(r *rest.Request) (any, error) {
	caller := object{"user": r.Caller.User, "role": r.Caller.Role, "project": r.Caller.Project}
	if r.Caller.UnixUser != "" {
		caller["unixUser"] = r.Caller.UnixUser
	}
	return caller, nil
}

func (a *API) readAudit(r *rest.Request) (any, error) {
	size, err := rest.PageSize(r.Int("pageSize"), rest.MaxPageSize)
	if err != nil {
		return nil, err
	}
	pager := rest.NewPager[int64]("audit")
	before, err := pager.Parse(r.Query.Get("pageToken"))
	if err != nil {
		return nil, err
	}
	entries, err := a.Store.AuditLog(r.Context(), before, size+1)
	if err != nil {
		return nil, err
	}
	nextPage := ""
	if len(entries) > size {
		entries = entries[:size]
		nextPage = pager.Token(entries[size-1].Number)
	}
	return object{"entries": listed(entries), "nextPageToken": nextPage}, nil
}
