package streamapi

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/candor-batch/candor/internal/shared/stream"
)

// farewellTimeout is how long a client gets to read why the server has cut its stream off.
const farewellTimeout = 5 * time.Second

// relay passes bytes both ways until the client has hung up. The end of ctx cuts the
// stream off, and the client is told the cause if that is a stream.Refusal.
func relay(ctx context.Context, client *stream.Socket, node *yamux.Stream) {
	leaveNode := func() {
		_ = node.SetDeadline(time.Now()) // Close alone would not end a read.
		_ = node.Close()
	}
	if ctx.Err() != nil { // No byte of a refused client's may reach the node, where it would pass for a request.
		leaveNode()
	}
	stopWatching := context.AfterFunc(ctx, func() {
		leaveNode()
		time.AfterFunc(farewellTimeout, func() { _ = client.Close() })
	})
	defer stopWatching()

	clientGone := make(chan struct{})
	go func() {
		defer close(clientGone)
		_, _ = io.Copy(node, client)
		_, _ = io.Copy(io.Discard, client) // The node has finished, but the client may not have read all of that yet.
		leaveNode()
		_ = client.Close()
	}()
	_, _ = io.Copy(client, node)
	leaveNode()
	if err := client.End(string(reasonForEnd(ctx, node))); err != nil {
		_ = client.Close()
	}
	<-clientGone
}

// reasonForEnd is empty if the node has ended the stream itself.
func reasonForEnd(ctx context.Context, node *yamux.Stream) stream.Refusal {
	if refusal, ok := errors.AsType[stream.Refusal](context.Cause(ctx)); ok {
		return refusal
	}
	switch {
	case ctx.Err() != nil:
		return stream.ErrServerStops
	case node.Session().IsClosed():
		return stream.ErrNodeLost
	}
	return ""
}
