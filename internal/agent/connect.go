package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/candor-batch/candor/internal/agent/link"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const (
	// These are the longest that the first pause between rounds of connecting, and any later one, may be.
	firstBackOff = 40 * time.Millisecond
	maxBackOff   = 2 * time.Second
	// The server has half a lease to answer, within these bounds.
	minAnswerTimeout = 2 * time.Second
	maxAnswerTimeout = 6 * time.Second
	// failoverTimeout replaces maxAnswerTimeout when there is another server to ask.
	failoverTimeout = 3 * time.Second
)

// stayConnected runs one session after another, with each server in turn. It returns an
// error only if a server refuses the agent. It returns nil once the agent is leaving and
// has either told a server so or failed to reach any.
func (a *agent) stayConnected(ctx context.Context) error {
	pauses := newReconnectPauses()
	lastLogged := map[*link.Server]string{} // so that a repeated error is logged once
	for {
		lastRound := a.supervisors.isLeaving()
		for _, server := range a.servers {
			began := time.Now()
			err := a.runSession(ctx, server)
			if _, refused := errors.AsType[*link.Refusal](err); refused {
				return err
			}
			if err == nil || ctx.Err() != nil {
				return nil
			}
			// A session that lasted a while shows that the server had recovered.
			if time.Since(began) > a.maxBackOff() {
				pauses.Reset()
				clear(lastLogged)
			}
			_, isSupervisors := errors.AsType[supervisorError](err)
			if !isSupervisors && lastLogged[server] != err.Error() {
				lastLogged[server] = err.Error()
				a.logger.Warn("no connection to the server", "server", server.Address, "error", err)
			}
		}
		if lastRound {
			return nil
		}
		select {
		case <-time.After(pauses.next(a.maxBackOff())):
		case <-a.supervisors.leaving:
		case <-ctx.Done():
			return nil
		}
	}
}

// reconnectPauses yields the pauses between rounds of connecting. Each is random, from half
// of a ceiling to all of it, and the ceiling doubles from firstBackOff. The library spreads
// a pause around a mean instead: that range is three quarters of the ceiling, give or take a third.
type reconnectPauses struct{ backoff.ExponentialBackOff }

func newReconnectPauses() *reconnectPauses {
	return &reconnectPauses{backoff.ExponentialBackOff{InitialInterval: firstBackOff * 3 / 4, RandomizationFactor: 1.0 / 3, Multiplier: 2}}
}

// next returns a pause of at most limit. The limit depends on the lease, so it may change between calls.
func (p *reconnectPauses) next(limit time.Duration) time.Duration {
	p.MaxInterval = limit * 3 / 4
	return min(p.NextBackOff(), limit)
}

// leaseFraction returns the lease's length over divisor, but at most limit. Before the first lease it returns limit.
func (a *agent) leaseFraction(divisor int, limit time.Duration) time.Duration {
	if a.lease == 0 {
		return limit
	}
	return min(a.lease/time.Duration(divisor), limit)
}

// maxBackOff is short enough for several tries to fit into one lease.
func (a *agent) maxBackOff() time.Duration { return a.leaseFraction(4, maxBackOff) }

// answerTimeout returns how long a server may take to answer before the agent gives up on it.
func (a *agent) answerTimeout() time.Duration {
	limit := maxAnswerTimeout
	if len(a.servers) > 1 {
		limit = failoverTimeout
	}
	return max(a.leaseFraction(2, limit), minAnswerTimeout)
}

// dial connects with the node's credential. If the node has none, or the server no
// longer knows it, dial first joins with the token.
func (a *agent) dial(ctx context.Context, server *link.Server) (*link.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, a.answerTimeout())
	defer cancel()
	me := &a.folder.identity
	if me.Credential != "" {
		conn, err := server.Dial(ctx, me.Credential)
		refusal, refused := errors.AsType[*link.Refusal](err)
		if !refused || refusal.Status != http.StatusUnauthorized {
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
