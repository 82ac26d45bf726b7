package agentapi

import (
	"context"
	"reflect"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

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
		if err := a.sendOrders(ctx, socket, orders); err != nil {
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

// sendOrders builds the assignments. If they are too large for one frame, the last
// frame has all that must come after them.
func (a *API) sendOrders(ctx context.Context, socket *websocket.Conn, orders *state.Orders) error {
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
	frame.Recall = orders.Recall
	frame.Resume = orders.Resume
	frame.Reset = orders.Reset
	frame.UnixUsers = orders.UnixUsers
	if reflect.ValueOf(frame).IsZero() { // Its only order was an acknowledgement that is held back.
		return nil
	}
	return wsjson.Write(ctx, socket, frame)
}
