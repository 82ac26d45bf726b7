// Package console serves the web console: its files, and the sessions with which
// a browser calls the API. It is internal to Candor.
package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

const (
	cookieName      = "candor_session"
	linkLifetime    = 10 * time.Minute
	sessionLifetime = 7 * 24 * time.Hour
	// sessionCacheLifetime is how long another server may miss that a browser has signed out.
	sessionCacheLifetime = 10 * time.Second
)

// Console has no rights of its own: a session stands for a token, and ends with it.
type Console struct {
	passes      passes
	guard       *auth.Guard
	router      *rest.Router
	tokens      *expirable.LRU[string, string] // by cookie
	crossOrigin http.CrossOriginProtection
}

// New returns a console whose pages offer the routes of a router.
func New(router *rest.Router, s *store.Store, guard *auth.Guard) *Console {
	return &Console{passes: passes{s}, guard: guard, router: router, tokens: expirable.NewLRU[string, string](4096, nil, sessionCacheLifetime)}
}

// signOutOperation is offered only to a browser that has a session to end.
const signOutOperation = "signOut"

// Routes declares the console's own routes.
func (c *Console) Routes() []rest.Route {
	return []rest.Route{
		{Operation: "getIndex", Rule: trust.Anyone, ServedBy: rest.AnyServer, Handler: serveIndex},
		{Operation: "getConsoleFile", Rule: trust.Anyone, ServedBy: rest.AnyServer, Handler: serveFile},
		{Operation: "createSignInLink", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: c.createLink},
		{Operation: "fillJobForm", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: fillJobForm},
		{Operation: "getSession", Rule: trust.Anyone, ServedBy: rest.AnyServer, Handler: c.getSession},
		{Operation: "signIn", Rule: trust.Anyone, ServedBy: rest.AnyServer, Handler: c.signIn},
		{Operation: signOutOperation, Rule: trust.Anyone, ServedBy: rest.AnyServer, Handler: c.signOut},
	}
}

func (c *Console) createLink(r *rest.Request) (any, error) {
	code, err := c.passes.issue(r.Context(), store.LinkPass, r.Token, linkLifetime)
	// Browsers send no fragment, so the code reaches no proxy's log.
	return map[string]any{"path": "/#/sign-in?code=" + code, "lifetime": model.Duration(linkLifetime)}, err
}

func (c *Console) getSession(r *rest.Request) (any, error) {
	caller, err := c.guard.Authorize(r.Context(), r.Token, trust.Read, "")
	if isRefusal(err) {
		return map[string]any{"operations": []string{}}, nil
	}
	if err != nil {
		return nil, err
	}
	// With --no-auth, a browser is let in without a session.
	hasSession := len(r.CookiesNamed(cookieName)) > 0
	return c.describe(caller, hasSession), nil
}

// describe lists the operations whose rules the caller passes, so that the pages offer just those.
func (c *Console) describe(caller trust.Caller, hasSession bool) any {
	var operations []string
	for id, route := range c.router.Routes() {
		if id == signOutOperation && !hasSession {
			continue
		}
		if caller.Check(route.Rule, "") == nil {
			operations = append(operations, id)
		}
	}
	slices.Sort(operations)
	return map[string]any{"caller": map[string]any{"user": caller.User, "role": caller.Role, "project": caller.Project}, "operations": operations}
}
