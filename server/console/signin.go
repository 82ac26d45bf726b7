package console

import (
	"errors"
	"net/http"
	"time"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

func isRefusal(err error) bool {
	return errors.Is(err, model.Unauthenticated) || errors.Is(err, model.PermissionDenied)
}

func (c *Console) signIn(r *rest.Request) (any, error) {
	if c.crossOrigin.Check(r.Request) != nil {
		return nil, errCrossSite
	}
	token, err := c.offeredToken(r)
	if err != nil {
		return nil, err
	}
	caller, err := c.guard.Authorize(r.Context(), token, trust.Read, "")
	if err != nil {
		return nil, err
	}
	if err := c.endSession(r); err != nil {
		return nil, err
	}
	secret, err := c.passes.issue(r.Context(), store.SessionPass, token, sessionLifetime)
	if err != nil {
		return nil, err
	}
	setCookie(r, secret, sessionLifetime)
	return c.describe(caller, true), nil
}

func (c *Console) offeredToken(r *rest.Request) (string, error) {
	var body struct{ Token, Code string }
	if err := r.Decode(&body); err != nil {
		return "", err
	}
	switch {
	case (body.Token == "") == (body.Code == ""):
		return "", model.InvalidArgument.Errorf("give either a token or the code of a sign-in link")
	case body.Token != "":
		return body.Token, nil
	}
	token, found, err := c.passes.take(r.Context(), store.LinkPass, body.Code)
	if err != nil {
		return "", err
	}
	if !found {
		return "", model.Unauthenticated.Errorf("this link has been used or has expired; `candor console` prints a new one")
	}
	return token, nil
}

func (c *Console) signOut(r *rest.Request) (any, error) {
	if c.crossOrigin.Check(r.Request) != nil {
		return nil, errCrossSite
	}
	if err := c.endSession(r); err != nil {
		return nil, err
	}
	setCookie(r, "", -time.Second)
	return rest.Empty, nil
}

func (c *Console) endSession(r *rest.Request) error {
	for _, cookie := range r.CookiesNamed(cookieName) {
		if _, _, err := c.passes.take(r.Context(), store.SessionPass, cookie.Value); err != nil {
			return err
		}
		c.tokens.Remove(cookie.Value)
	}
	return nil
}

func setCookie(r *rest.Request, value string, lifetime time.Duration) {
	http.SetCookie(r.Writer, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}
