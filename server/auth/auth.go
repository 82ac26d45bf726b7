// Package auth knows who calls, and what each role may do. It is internal to Candor.
package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// DefaultRate is the limit of requests a second, for one token on one server.
const DefaultRate = 20_000

// tokenMemory is how long a server trusts what it has read of a token.
const tokenMemory = 2 * time.Second

// Options set a Guard up.
type Options struct {
	Store      *store.Store
	AdminToken string
	// PeerToken is the admin's too. The other servers use it for their own admins.
	PeerToken string
	// Open takes a request without a known token for the admin's.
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
	admin     *known
	tokens    *lru.Cache[string, *known]
	issuers   issuers
}

type known struct {
	caller  Caller
	limiter *rate.Limiter
	until   time.Time
}

// NewGuard returns a guard.
func NewGuard(opts Options) *Guard {
	g := &Guard{options: opts, adminHash: Hash(opts.AdminToken)}
	g.tokens, _ = lru.New[string, *known](4096) // fails only for a size below 1
	g.admin = &known{caller: Caller{User: "admin", Role: Admin, Trusted: true, Grantor: model.FirstAdmin}, limiter: g.newLimiter()}
	return g
}

func (g *Guard) newLimiter() *rate.Limiter {
	return rate.NewLimiter(rate.Limit(g.options.Rate), g.options.Rate)
}

// NewToken makes a token or a node's credential.
func NewToken() string { return "cdr_" + strings.ToLower(rand.Text()) }

// Hash is all that is stored of a token. Tokens are random, so it need not be slow.
func Hash(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// Bearer is the token of an Authorization header.
func Bearer(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Authorize finds a token's caller, and holds it to a rule within a project.
func (g *Guard) Authorize(ctx context.Context, token string, rule Rule, project string) (Caller, error) {
	if rule == Anyone {
		return Caller{}, nil
	}
	k, err := g.find(ctx, token)
	if err != nil && rule == Monitor && store.IsOutage(err) {
		if last, cached := g.tokens.Get(string(Hash(token))); cached && (last.caller.Expires.IsZero() || time.Now().Before(last.caller.Expires)) {
			k, err = last, nil
		}
	}
	if err != nil {
		return Caller{}, err
	}
	if !k.limiter.Allow() {
		return Caller{}, model.ResourceExhausted.Errorf("this token has made more than %d requests in a second; slow down", g.options.Rate)
	}
	return k.caller, k.caller.Check(rule, project)
}

// IsOwnAdmin reports whether a token is this server's first admin's.
func (g *Guard) IsOwnAdmin(token string) bool {
	return g.isAdmin(token, Hash(token)) || g.options.Open && token == ""
}

func (g *Guard) isAdmin(token string, hash []byte) bool {
	return token != "" && subtle.ConstantTimeCompare(hash, g.adminHash)|subtle.ConstantTimeCompare([]byte(token), []byte(g.options.PeerToken)) == 1
}

func (g *Guard) find(ctx context.Context, token string) (*known, error) {
	hash := Hash(token)
	if g.isAdmin(token, hash) {
		return g.admin, nil
	}
	old, cached := g.tokens.Get(string(hash))
	if cached && time.Now().Before(old.until) {
		return old, nil
	}
	caller, err := g.identify(ctx, token, hash)
	if errors.Is(err, model.Unauthenticated) {
		if g.tokens.Remove(string(hash)); g.options.Open {
			return g.admin, nil
		}
	}
	if err != nil {
		return nil, err
	}
	k := &known{caller: caller, limiter: g.newLimiter(), until: time.Now().Add(tokenMemory)}
	if !caller.Expires.IsZero() && caller.Expires.Before(k.until) {
		k.until = caller.Expires
	}
	if strings.HasPrefix(token, jobPrefix) { // it ends with its attempt, to the moment
		k.until = time.Time{}
	}
	if cached {
		k.limiter = old.limiter
	}
	g.tokens.Add(string(hash), k)
	return k, nil
}

var errUnknown = model.Unauthenticated.Errorf("the token is not one that this server knows; it may have expired or been revoked")

func (g *Guard) identify(ctx context.Context, token string, hash []byte) (Caller, error) {
	switch {
	case token == "":
		return Caller{}, model.Unauthenticated.Errorf(`the request has no token; send "Authorization: Bearer $(candor token)"`)
	case strings.HasPrefix(token, jobPrefix):
		return g.identifyJob(ctx, token)
	case strings.HasPrefix(token, "eyJ"): // how a JSON Web Token begins
		return g.issuers.identify(ctx, g.options.Config().Issuers, token)
	}
	t, found, err := g.options.Store.Token(ctx, hash)
	if !found {
		return Caller{}, cmp.Or(err, errUnknown)
	}
	caller := Caller{User: t.User, Role: Role(t.Role), Project: t.Project, Grantor: model.Grantor(t.ID), Expires: t.ExpireTime}
	caller.Trusted = caller.Role == Admin && caller.SeesAll()
	return caller, nil
}

// Forget makes this server see a revocation at once. Others see it within tokenMemory.
func (g *Guard) Forget() { g.tokens.Purge() }

// maxDetailBytes bounds one entry of the audit log.
const maxDetailBytes = 4 << 10

// Audit records a change that has been made, if an admin made it. A submission
// is left out: its job has an owner.
func (g *Guard) Audit(ctx context.Context, caller Caller, action, target, detail string) {
	if caller.Role != Admin || action == "createJob" || action == "checkJob" {
		return
	}
	entry := model.AuditEntry{User: caller.User, Action: action, Target: target, Detail: strings.ToValidUTF8(detail[:min(len(detail), maxDetailBytes)], "")}
	if err := g.options.Store.Audit(context.WithoutCancel(ctx), entry); err != nil {
		g.options.Logger.Error("a change is missing from the audit log", "entry", entry, "error", err)
	}
}
