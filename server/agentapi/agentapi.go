// Package agentapi is the server's end of the agent protocol. It is internal to Candor.
package agentapi

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"

	"github.com/candor-batch/candor/internal/control/assignment"
	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/logs"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// API serves agents. It is set up by its fields.
type API struct {
	Store       *store.Store
	Engine      *engine.Engine
	Logs        *logs.Service
	Assignments *assignment.Builder
	Machines    *provisioner.Reconciler
	Guard       *auth.Guard
	Logger      *slog.Logger

	switchboard switchboard
}

// Routes declares the routes. Each checks its own kinds of token.
func (a *API) Routes() []rest.Route {
	return []rest.Route{
		{Operation: "joinNode", Rule: trust.Anyone, ServedBy: rest.Leader, TrustsLocalNode: true, Handler: a.join},
		{Operation: "connectNode", Rule: trust.Anyone, ServedBy: rest.Leader, Load: rest.Unlimited, Handler: a.connect},
		{Operation: "connectNodeStreams", Rule: trust.Anyone, ServedBy: rest.Leader, Load: rest.Unlimited, Handler: a.connectStreams},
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
	machine, isMachine, err := a.Machines.Admit(ctx, r.Token, asked.Name, asked.AgentID)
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
	joiner := engine.Joiner{Name: asked.Name, AgentID: asked.AgentID, CredentialHash: auth.Hash(credential)}
	if isMachine {
		joiner.Job = machine.Job
		joiner.Kind = machine.Pool.MachineKind()
		joiner.Zone = machine.Zone
	}
	err = a.Engine.Join(ctx, joiner)
	return agentproto.JoinResponse{Credential: credential}, err
}

func checkProtocol(version int) error {
	if version < agentproto.OldestVersion || version > agentproto.Version {
		return model.FailedPrecondition.Errorf("the agent speaks protocol %d and the server %d: run the same release of Candor on both", version, agentproto.Version)
	}
	return nil
}
