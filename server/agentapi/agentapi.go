// Package agentapi is the server's end of the agent protocol. It is internal to Candor.
package agentapi

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/logs"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/control/vault"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/secretkey"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// Options are what the routes work with.
type Options struct {
	Store       *store.Store
	Engine      *engine.Engine
	Logs        *logs.Service
	Machines    *provisioner.Reconciler
	Guard       *auth.Guard
	Vault       *vault.Vault
	Key         secretkey.Key
	MaxLogBytes int64 // of one attempt
	// URL and Authority are how jobs reach this server, and whom they trust for it.
	URL       string
	Authority []byte
	Logger    *slog.Logger
}

// API serves agents.
type API struct {
	Options
	specs *lru.Cache[int64, *spec]
}

// New returns the API.
func New(opts Options) *API {
	specs, _ := lru.New[int64, *spec](128) // fails only for a size below 1
	return &API{Options: opts, specs: specs}
}

// Routes declares the routes. Each checks its own kinds of token.
func (a *API) Routes() []rest.Route {
	return []rest.Route{
		{Operation: "joinNode", Rule: trust.Anyone, ServedBy: rest.Leader, TrustsLocalNode: true, Handler: a.join},
		{Operation: "connectNode", Rule: trust.Anyone, ServedBy: rest.Leader, Load: rest.Unlimited, Handler: a.connect},
	}
}

type trustedKey struct{}

// Trusted marks the context of a listener that only the server's own user can
// reach. An agent joins through it without a token.
func Trusted(ctx context.Context) context.Context { return context.WithValue(ctx, trustedKey{}, true) }

// IsTrusted reports whether a request has come through such a listener.
func IsTrusted(ctx context.Context) bool { return ctx.Value(trustedKey{}) != nil }

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,252}$`)

// join admits an agent that has a token for joining, or the token of an order of machines.
func (a *API) join(r *rest.Request) (any, error) {
	ctx := r.Context()
	// The refusal is kept for later, because an order's token is known only together with the body.
	var denied error
	if !IsTrusted(ctx) {
		_, denied = a.Guard.Authorize(ctx, r.Token, trust.Join, "")
	}
	var asked agentproto.JoinRequest
	if err := r.Decode(&asked); err != nil {
		return nil, cmp.Or(denied, err)
	}
	job, zone, isMachine, err := a.Machines.Admit(ctx, r.Token, asked.Name, asked.AgentID)
	switch {
	case err != nil:
		return nil, err
	case !isMachine && denied != nil:
		return nil, denied
	case !namePattern.MatchString(asked.Name):
		return nil, model.InvalidArgument.Errorf("the node's name %q must be letters, digits, ., _ and -, and start with a letter or digit", asked.Name)
	}
	if err := checkProtocol(asked.Protocol); err != nil {
		return nil, err
	}
	if err := rest.CheckText("agentId", asked.AgentID, maxNameBytes); err != nil {
		return nil, err
	}
	credential := auth.NewToken()
	err = a.Engine.Join(ctx, engine.Joiner{Name: asked.Name, AgentID: asked.AgentID, CredentialHash: auth.Hash(credential), Job: job, Zone: zone})
	return agentproto.JoinResponse{Credential: credential}, err
}

func checkProtocol(version int) error {
	if version != agentproto.Version {
		return model.FailedPrecondition.Errorf("the agent speaks protocol %d and the server %d: run the same release of Candor on both", version, agentproto.Version)
	}
	return nil
}
