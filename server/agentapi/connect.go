package agentapi

import (
	"context"
	"errors"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
)

const helloTimeout = 30 * time.Second

// identifyNode returns the node whose credential a request has, and the hash of that.
func (a *API) identifyNode(r *rest.Request) (name string, hash []byte, err error) {
	hash = auth.Hash(auth.Bearer(r.Header))
	name, found, err := a.Store.NodeOfCredential(r.Context(), hash)
	if err == nil && !found {
		err = model.Unauthenticated.Errorf("the token is not the credential of a node")
	}
	return name, hash, err
}

func (a *API) connect(r *rest.Request) (any, error) {
	name, hash, err := a.identifyNode(r)
	if err != nil {
		return nil, err
	}
	socket, err := websocket.Accept(r.Writer, r.Request, nil)
	if err != nil {
		return rest.Written{}, nil // Accept has answered.
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(agentproto.MaxFrameBytes)

	err = a.runSession(r.Context(), socket, name, hash)
	if refusal, ok := errors.AsType[*model.Error](err); ok && isFinal(refusal) {
		a.Logger.Warn("an agent is refused", "node", name, "reason", refusal.Message)
		_ = wsjson.Write(r.Context(), socket, agentproto.FromServer{Refusal: refusal.Message})
	} else {
		a.Logger.Debug("an agent has gone", "node", name, "reason", err)
	}
	return rest.Written{}, nil
}

// isFinal reports whether an agent would gain nothing by dialling or joining again.
func isFinal(refusal *model.Error) bool {
	return refusal.Kind != model.Unavailable && refusal.Kind != model.Unauthenticated
}

func (a *API) runSession(ctx context.Context, socket *websocket.Conn, name string, hash []byte) error {
	greeting, cancel := context.WithTimeout(ctx, helloTimeout)
	first, err := receive(greeting, socket)
	cancel()
	if err != nil {
		return err
	}
	if first.Hello == nil || first.Hello.Process == "" {
		return model.InvalidArgument.Errorf("the agent's first frame is no greeting")
	}
	if err := checkProtocol(first.Hello.Protocol); err != nil {
		return err
	}
	if _, err := a.storeOutput(ctx, name, first); err != nil {
		return err
	}
	session, err := a.Engine.Connect(ctx, name, hash, first)
	if err != nil {
		return err
	}
	defer session.Close()

	// A read whose context ends closes the socket, and a refusal is still to be written.
	sending, end := context.WithCancelCause(ctx)
	defer end(nil)
	acks := newHeldAcks(a.Logs)
	go func() { end(a.relayReports(ctx, socket, name, session, acks)) }()
	go func() { end(a.relayHeldAcks(sending, socket, acks)) }()
	if err := a.relayOrders(sending, socket, name, session, acks); !errors.Is(err, context.Canceled) {
		return err
	}
	return context.Cause(sending)
}
