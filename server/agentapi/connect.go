package agentapi

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/engine/state"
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

func receive(ctx context.Context, socket *websocket.Conn) (*agentproto.FromAgent, error) {
	var frame agentproto.FromAgent
	if err := wsjson.Read(ctx, socket, &frame); err != nil {
		return nil, err
	}
	return &frame, sanitize(&frame)
}

// relayReports stores each frame's output, and then hands the rest of the frame to the engine.
func (a *API) relayReports(ctx context.Context, socket *websocket.Conn, node string, session *engine.Session, acks *heldAcks) error {
	for {
		frame, err := receive(ctx, socket)
		if err != nil {
			return err
		}
		receipt, err := a.storeOutput(ctx, node, frame)
		if err != nil {
			return err
		}
		acks.add(frame.Batch, receipt)
		if err := session.Report(ctx, frame); err != nil {
			return err
		}
	}
}

func (a *API) relayOrders(ctx context.Context, socket *websocket.Conn, node string, session *engine.Session, acks *heldAcks) error {
	for {
		orders, err := session.Orders(ctx)
		if err != nil {
			return err
		}
		orders.Ack = acks.release(orders.Ack)
		if err := a.send(ctx, socket, orders); err != nil {
			return err
		}
		if orders.Refusal != "" {
			return nil
		}
		if orders.Welcome != nil {
			go a.switchboard.relayCalls(ctx, socket, node)
		}
	}
}

func (a *API) relayHeldAcks(ctx context.Context, socket *websocket.Conn, acks *heldAcks) error {
	for {
		ack, err := acks.next(ctx)
		if err != nil {
			return err
		}
		if err := wsjson.Write(ctx, socket, agentproto.FromServer{Ack: ack}); err != nil {
			return err
		}
	}
}

// send builds the assignments. If they are too large for one frame, the last
// frame has all that must come after them.
func (a *API) send(ctx context.Context, socket *websocket.Conn, orders *state.Orders) error {
	frame := agentproto.FromServer{Refusal: orders.Refusal, Welcome: orders.Welcome}
	size := 0
	if orders.Welcome != nil {
		frame.Stop = orders.Stop // The agent must have these before any paused task goes on.
	}
	for assignment, err := range a.Assignments.Build(ctx, orders.Start) {
		if err != nil {
			a.Logger.Warn("an assignment cannot be built yet", "error", err)
			return model.Unavailable.Errorf("%v", err)
		}
		if size > agentproto.MaxBatchBytes {
			if err := wsjson.Write(ctx, socket, frame); err != nil {
				return err
			}
			frame = agentproto.FromServer{}
			size = 0
		}
		frame.Assign = append(frame.Assign, assignment)
		size += assignment.Size()
	}
	frame.Ack = orders.Ack
	frame.Stop = orders.Stop
	frame.Release = orders.Release
	frame.Pin = orders.Pin
	frame.Limit = orders.Limit
	frame.Signal = orders.Signal
	frame.Resume = orders.Resume
	frame.Reset = orders.Reset
	frame.UnixUsers = orders.UnixUsers
	if reflect.ValueOf(frame).IsZero() { // Its only order was an acknowledgement that is held back.
		return nil
	}
	return wsjson.Write(ctx, socket, frame)
}
