package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/candor-batch/candor/internal/agent/link"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const (
	firstBackOff = 20 * time.Millisecond
	maxBackOff   = 2 * time.Second
	// The server has half a lease to answer, within these bounds.
	minPatience = 2 * time.Second
	maxPatience = 6 * time.Second
	// failoverPatience is the upper bound when there is another server to ask.
	failoverPatience = 3 * time.Second
)

// stayConnected holds one session after another, with each server in turn. It
// returns a refusal, or nil once the agent is leaving and has told a server or
// can reach none.
func (a *agent) stayConnected(ctx context.Context) error {
	backOff, complaints := firstBackOff, map[*link.Server]string{}
	for {
		lastRound := a.tasks.isLeaving()
		for _, server := range a.servers {
			began := time.Now()
			err := a.converse(ctx, server)
			if _, final := errors.AsType[*link.Refusal](err); final {
				return err
			}
			if err == nil || ctx.Err() != nil {
				return nil
			}
			if time.Since(began) > a.maxBackOff() {
				backOff = firstBackOff
				clear(complaints)
			}
			if complaints[server] != err.Error() {
				complaints[server] = err.Error()
				a.logger.Warn("no connection to the server", "server", server.Address, "error", err)
			}
		}
		if lastRound {
			return nil
		}
		backOff = min(2*backOff, a.maxBackOff())
		select {
		case <-time.After(backOff/2 + rand.N(backOff/2+1)):
		case <-a.tasks.leaving:
		}
	}
}

func (a *agent) maxBackOff() time.Duration { return a.tenure.fraction(4, maxBackOff) }

func (a *agent) patience() time.Duration {
	limit := maxPatience
	if len(a.servers) > 1 {
		limit = failoverPatience
	}
	return max(a.tenure.fraction(2, limit), minPatience)
}

// dial connects with the node's credential, and joins first if it has none that
// the server knows.
func (a *agent) dial(ctx context.Context, server *link.Server) (*link.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, a.patience())
	defer cancel()
	me := &a.folder.identity
	if me.Credential != "" {
		conn, err := server.Dial(ctx, me.Credential)
		if refusal, ok := errors.AsType[*link.Refusal](err); !ok || refusal.Status != http.StatusUnauthorized {
			return conn, err
		}
		if a.config.Token == "" {
			return nil, fmt.Errorf("the server no longer knows this node; give --token to join again: %w", err)
		}
	}
	credential, err := server.Join(ctx, a.config.Token, agentproto.JoinRequest{Name: me.Name, Protocol: agentproto.Version, AgentID: me.AgentID})
	if err != nil {
		return nil, fmt.Errorf("join as %s: %w", me.Name, err)
	}
	if err := a.folder.saveCredential(credential); err != nil {
		a.logger.Warn("the node will need its token again at its next start", "error", err)
	}
	return server.Dial(ctx, credential)
}
