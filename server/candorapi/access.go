package candorapi

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
)

var userPattern = regexp.MustCompile(`^\w[\w.@+:/-]{0,127}$`)

func (a *API) createToken(r *rest.Request) (any, error) {
	var asked struct {
		model.Token
		Lifetime model.Duration
	}
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	t := asked.Token
	t.Project = cmp.Or(t.Project, r.Caller.Project)
	switch {
	case !userPattern.MatchString(t.User):
		return nil, model.InvalidArgument.Errorf("user %q must be 1 to 128 letters, digits and . @ + : / _ -", t.User)
	case asked.Lifetime < 0:
		return nil, model.InvalidArgument.Errorf("lifetime must not be negative")
	case t.Project != "" && auth.Role(t.Role) == auth.Agent:
		return nil, model.InvalidArgument.Errorf("a node serves all projects, so an agent's token has none")
	case t.Project != "":
		if err := cmp.Or(jobspec.CheckScope("project", t.Project), r.Caller.Check(auth.Manage, t.Project)); err != nil {
			return nil, err
		}
	}
	if asked.Lifetime > 0 {
		t.ExpireTime = time.Now().Add(time.Duration(asked.Lifetime))
	}
	answer, err := a.issue(r.Context(), &t)
	r.Detail = fmt.Sprintf("token %d for %s, as %s of %s", t.ID, t.User, t.Role, cmp.Or(t.Project, "all projects"))
	return answer, err
}

func (a *API) issue(ctx context.Context, t *model.Token) (any, error) {
	token := auth.NewToken()
	err := a.Store.AddToken(ctx, auth.Hash(token), t)
	return object{"token": token, "info": t}, err
}

// exchangeLifetime outlasts a pipeline, whose issuer's token lasts a few minutes.
const exchangeLifetime = 24 * time.Hour

func (a *API) exchangeToken(r *rest.Request) (any, error) {
	c := r.Caller
	if !c.Federated {
		return nil, model.FailedPrecondition.Errorf("only the token of an OpenID Connect issuer can be exchanged")
	}
	return a.issue(r.Context(), &model.Token{User: c.User, Role: string(c.Role), Project: c.Project, ExpireTime: time.Now().Add(exchangeLifetime)})
}

func (a *API) listTokens(r *rest.Request) (any, error) {
	tokens, err := a.Store.Tokens(r.Context(), r.Caller.Project)
	return object{"tokens": listed(tokens)}, err
}

func (a *API) revokeToken(r *rest.Request) (any, error) {
	id, _ := strconv.ParseInt(r.Path("token"), 10, 64) // checked against the document
	defer a.Guard.Forget()
	return rest.Empty, a.Store.RevokeToken(r.Context(), id, r.Caller.Project)
}

func getCaller(r *rest.Request) (any, error) {
	return object{"user": r.Caller.User, "role": r.Caller.Role, "project": r.Caller.Project}, nil
}

func (a *API) readAudit(r *rest.Request) (any, error) {
	size, err := rest.PageSize(r.Int("pageSize"), rest.MaxPageSize)
	pager := rest.NewPager[int64]("audit")
	before, tokenErr := pager.Place(r.Query.Get("pageToken"))
	if err := cmp.Or(err, tokenErr); err != nil {
		return nil, err
	}
	entries, err := a.Store.AuditLog(r.Context(), before, size+1)
	nextPage := ""
	if len(entries) > size {
		entries, nextPage = entries[:size], pager.Token(entries[size-1].Number)
	}
	return object{"entries": listed(entries), "nextPageToken": nextPage}, err
}

func (a *API) listSecrets(r *rest.Request) (any, error) {
	secrets, err := a.Store.Secrets(r.Context(), r.Path("project"))
	return object{"secrets": listed(secrets)}, err
}

func (a *API) setSecret(r *rest.Request) (any, error) {
	var body struct{ Value []byte }
	if err := jobspec.CheckScope("the project", r.Path("project")); err != nil {
		return nil, err
	}
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	return a.Vault.Set(r.Context(), r.Path("project"), r.Path("secret"), body.Value)
}
