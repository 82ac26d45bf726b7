package console

import (
	"context"
	"net/http"
	"net/url"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/auth"
)

var errCrossSite = model.PermissionDenied.Errorf("another site's page may not act through the console's session")

// Sessions gives a request that has a session's cookie, and no token, that session's token.
func (c *Console) Sessions(next http.Handler) http.Handler {
	next = c.asShownCaller(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Mail programs and sign-on proxies add parameters to links, and the router would refuse them.
		if r.URL.Path == "/" && r.URL.RawQuery != "" {
			r = r.Clone(r.Context())
			r.URL.RawQuery = ""
		}
		cookie, err := r.Cookie(cookieName)
		// The page loads without the database, so that it can tell of an outage.
		if err != nil || r.Header.Get("Authorization") != "" || isPageOrFile(r.URL.Path) {
			next.ServeHTTP(w, r)
			return
		}
		if c.crossOrigin.Check(r) != nil {
			c.router.WriteError(w, r, errCrossSite)
			return
		}
		token, err := c.tokenOf(r.Context(), cookie.Value)
		if err != nil {
			c.router.WriteError(w, r, err)
			return
		}
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token)
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// tokenOf returns the token that a session's cookie stands for, or "" if the session has ended.
func (c *Console) tokenOf(ctx context.Context, cookie string) (string, error) {
	if token, cached := c.tokens.Get(cookie); cached {
		return token, nil
	}
	token, found, err := c.passes.read(ctx, cookie)
	if err != nil || !found {
		return "", err
	}
	c.tokens.Add(cookie, token)
	return token, nil
}

// shownCallerHeader is where a page names the caller that it shows, as USER/ROLE/PROJECT in a URL's encoding.
const shownCallerHeader = "Candor-Shown-Caller"

// asShownCaller refuses a request whose page shows another user than its token stands for. That
// happens once a second tab has signed in or out, because all tabs share the cookie.
func (c *Console) asShownCaller(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := c.checkShownCaller(r); err != nil {
			c.router.WriteError(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (c *Console) checkShownCaller(r *http.Request) error {
	header := r.Header.Get(shownCallerHeader)
	if header == "" {
		return nil
	}
	caller, err := c.guard.Authorize(r.Context(), auth.Bearer(r.Header), trust.Read, "")
	if isRefusal(err) {
		return nil // The session has ended, which the route itself answers.
	}
	if err != nil {
		return err
	}
	shown, err := url.PathUnescape(header)
	if err != nil || shown != caller.User+"/"+string(caller.Role)+"/"+caller.Project {
		return model.Unauthenticated.Errorf("nothing was done, because this browser is now signed in as %s", caller.User)
	}
	return nil
}
