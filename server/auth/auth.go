// Package auth authenticates: it finds the trust.Caller that a token stands for, and
// limits each token's rate. What a caller may do is decided in package trust. It is
// internal to Candor.
package auth

import (
	"context"
	"crypto/subtle"
	"errors"
	"log/slog"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// DefaultRate is the limit of requests a second, for one token on one server.
const DefaultRate = 20_000

// cacheLifetime is how long a server relies on what it has read of a token.
const cacheLifetime = 2 * time.Second

// Options set a Guard up.
type Options struct {
	Store      *store.Store
	AdminToken string
	// PeerToken stands for the admin too. Other servers send it when they forward their own admin's request.
	PeerToken string
	// Open treats a request without a known token as the admin's.
	Open bool
	Rate int
	// Key signs jobs' tokens.
	Key    []byte
	Config func() *model.ClusterConfig
	Logger *slog.Logger
}

// Guard checks tokens.
type Guard struct {
	options   Options
	adminHash []byte
	admin     *identity
	cache     *lru.Cache[string, *identity] // by the token's hash
	issuers   issuers
}

// identity is what a Guard remembers of a token.
type identity struct {
	caller  trust.Caller
	limiter *rate.Limiter
	// freshUntil is when the token must be looked up again.
	freshUntil time.Time
}

// NewGuard returns a guard.
func NewGuard(opts Options) *Guard {
	g := &Guard{options: opts, adminHash: Hash(opts.AdminToken)}
	g.cache, _ = lru.New[string, *identity](4096) // fails only for a size below 1
	g.admin = &identity{caller: trust.FirstAdmin(), limiter: g.newLimiter()}
	return g
}

func (g *Guard) newLimiter() *rate.Limiter {
	return rate.NewLimiter(rate.Limit(g.options.Rate), g.options.Rate)
}

// Authorize finds a token's caller, and holds it to a rule within a project.
func (g *Guard) Authorize(ctx context.Context, token string, rule trust.Rule, project string) (trust.Caller, error) {
	if rule == trust.Anyone {
		return trust.Caller{}, nil
	}
	id, err := g.authenticate(ctx, token)
	if rule == trust.Monitor && store.IsOutage(err) {
		id, err = g.lastKnown(token, err)
	}
	if err != nil {
		return trust.Caller{}, err
	}
	if !id.limiter.Allow() {
		return trust.Caller{}, model.ResourceExhausted.Errorf("this token has made more than %d requests in a second; slow down", g.options.Rate)
	}
	return id.caller, id.caller.Check(rule, project)
}

// Recheck is Authorize for a request that is still under way. It does not count against the token's rate.
func (g *Guard) Recheck(ctx context.Context, token string, rule trust.Rule, project string) (trust.Caller, error) {
	id, err := g.authenticate(ctx, token)
	if err != nil {
		return trust.Caller{}, err
	}
	return id.caller, id.caller.Check(rule, project)
}

// lastKnown answers from a stale entry of the cache, so that metrics can be read while
// the database is away. Without such an entry it returns the outage.
func (g *Guard) lastKnown(token string, outage error) (*identity, error) {
	last, cached := g.cache.Get(string(Hash(token)))
	if !cached {
		return nil, outage
	}
	expires := last.caller.Expires
	if !expires.IsZero() && !time.Now().Before(expires) {
		return nil, outage
	}
	return last, nil
}

// IsOwnAdmin reports whether a token is this server's first admin's.
func (g *Guard) IsOwnAdmin(token string) bool {
	if token == "" {
		return g.options.Open
	}
	return g.isAdmin(token, Hash(token))
}

func (g *Guard) isAdmin(token string, hash []byte) bool {
	isOwn := subtle.ConstantTimeCompare(hash, g.adminHash) == 1
	isPeers := subtle.ConstantTimeCompare([]byte(token), []byte(g.options.PeerToken)) == 1
	return token != "" && (isOwn || isPeers)
}

func (g *Guard) authenticate(ctx context.Context, token string) (*identity, error) {
	hash := Hash(token)
	if g.isAdmin(token, hash) {
		return g.admin, nil
	}
	old, cached := g.cache.Get(string(hash))
	if cached && time.Now().Before(old.freshUntil) {
		return old, nil
	}
	caller, err := g.identify(ctx, token, hash)
	if errors.Is(err, model.Unauthenticated) {
		g.cache.Remove(string(hash))
		if g.options.Open {
			return g.admin, nil
		}
	}
	if err != nil {
		return nil, err
	}
	id := &identity{caller: caller, freshUntil: freshUntil(token, caller)}
	if cached {
		id.limiter = old.limiter
	} else {
		id.limiter = g.newLimiter()
	}
	g.cache.Add(string(hash), id)
	return id, nil
}

func freshUntil(token string, caller trust.Caller) time.Time {
	// A job's token ends at the same moment as its attempt, so it is looked up each time.
	if isOfAttempt(token) {
		return time.Time{}
	}
	until := time.Now().Add(cacheLifetime)
	if !caller.Expires.IsZero() && caller.Expires.Before(until) {
		return caller.Expires
	}
	return until
}

// jwtPrefix is how every JSON Web Token begins: `{"` in base 64.
const jwtPrefix = "eyJ"

var errUnknown = model.Unauthenticated.Errorf("the token is not one that this server knows; it may have expired or been revoked")

func (g *Guard) identify(ctx context.Context, token string, hash []byte) (trust.Caller, error) {
	switch {
	case token == "":
		return trust.Caller{}, model.Unauthenticated.Errorf(`the request has no token; send "Authorization: Bearer $(candor token)"`)
	case strings.HasPrefix(token, jobPrefix):
		return g.identifyAttempt(ctx, token, jobPrefix, trust.Submitter)
	case strings.HasPrefix(token, storagePrefix):
		return g.identifyAttempt(ctx, token, storagePrefix, trust.Task)
	case strings.HasPrefix(token, jwtPrefix):
		return g.issuers.identify(ctx, g.options.Config().Issuers, token)
	}
	stored, found, err := g.options.Store.Token(ctx, hash)
	if err != nil {
		return trust.Caller{}, err
	}
	if !found {
		return trust.Caller{}, errUnknown
	}
	return trust.CallerOfToken(stored), nil
}

// Forget makes this server see a revocation at once. Others see it within cacheLifetime.
func (g *Guard) Forget() { g.cache.Purge() }
