package runner

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// serveStepStream answers a client that starts a step from outside the job's nodes. See step.Tunnel.
func (a *Attempt) serveStepStream(ctx context.Context, conn *stream.Conn) error {
	switch {
	case a.steps == nil:
		return errors.New("the job takes no steps; use candor exec to run a command in it")
	case a.isFurtherNode():
		return errors.New("a step starts at the first task of its job")
	}
	if err := conn.Send(stream.KindReady, nil); err != nil {
		return err
	}
	tunnel := step.AcceptTunnel(conn.NetConn())
	defer tunnel.Close()
	context.AfterFunc(ctx, func() { _ = tunnel.Close() })

	// When the task ends, the connections that are open last long enough to say how the copies ended.
	var serving sync.WaitGroup
	defer serving.Wait()
	nodeCount := len(a.steps.addresses)
	// A step has one connection that holds its shares, and one for each node.
	for range 1 + nodeCount {
		client, node, err := tunnel.Accept(a.ctx)
		switch {
		case err != nil:
			return nil //nolint:nilerr // The client has gone, or the task is ending.
		case node < 0 || node >= nodeCount:
			return tunnel.Close()
		case node == 0:
			serving.Go(func() { a.answerStepClient(step.NewConn(client)) })
		default:
			serving.Go(func() { a.relayToNode(ctx, client, node) })
		}
	}
	return nil
}

// relayToNode joins a client's connection to another of the job's nodes, until either hangs up.
func (a *Attempt) relayToNode(ctx context.Context, client net.Conn, node int) {
	defer client.Close()
	other, err := a.steps.key.Dial(ctx, a.steps.addresses[node])
	if err != nil {
		_ = step.NewConn(client).Send(step.Message{Refusal: err.Error()}) // The client may be gone.
		return
	}
	defer other.Close()
	// Neither end needs to be told of an error, as each sees its connection close.
	go func() {
		_, _ = io.Copy(other, client)
		_ = other.Close()
	}()
	_, _ = io.Copy(client, other)
}
