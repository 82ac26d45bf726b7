package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// serveStreams dials the connection for streams, and serves them until the server closes it or ctx ends.
func (s *session) serveStreams(ctx context.Context, credential string) {
	dialling, cancel := context.WithTimeout(ctx, maxAnswerTimeout)
	defer cancel()
	mux, err := s.server.DialStreams(dialling, credential)
	if err != nil {
		s.logger.Warn("no connection for exec and port-forward", "server", s.server.Address, "error", err)
		return
	}
	defer mux.Close()
	for {
		opened, err := mux.AcceptStreamWithContext(ctx)
		if err != nil {
			return
		}
		go s.serveStream(ctx, opened)
	}
}

// serveStream joins a stream to the supervisor that runs its task.
func (s *session) serveStream(ctx context.Context, opened io.ReadWriteCloser) {
	defer opened.Close()
	conn := stream.NewConn(opened)
	kind, payload, err := conn.Receive()
	if err != nil || kind != stream.KindRequest { // The server has refused the client.
		return
	}
	supervisor, err := s.reachTask(ctx, payload)
	if err != nil {
		_ = conn.Send(stream.KindRefusal, []byte(err.Error())) // The client may be gone.
		return
	}
	defer supervisor.Close()
	go func() {
		// A supervisor that has finished takes no more input, but its output may still be on the way.
		_, _ = io.Copy(supervisor, opened)
		_, _ = io.Copy(io.Discard, opened)
		_ = supervisor.Close()
	}()
	_, _ = io.Copy(opened, supervisor)
}

// reachTask offers a request to each supervisor, since a retired one may still run the task.
func (s *session) reachTask(ctx context.Context, encoded []byte) (io.ReadWriteCloser, error) {
	var request stream.Request
	if err := json.Unmarshal(encoded, &request); err != nil {
		return nil, fmt.Errorf("the node cannot read the request: %w", err)
	}
	for _, f := range s.feeds {
		if !f.takesStreams {
			if slices.Contains(f.greetedWith, request.Attempt) {
				return nil, errors.New("the task cannot be entered, because an agent of an earlier release has started it")
			}
			continue
		}
		if conn := offerStream(ctx, f.slot, request); conn != nil {
			return conn.Bytes(), nil
		}
	}
	return nil, stream.ErrTaskOver
}

// offerStream returns nil if the supervisor does not run the request's task, or has exited.
func offerStream(ctx context.Context, slot contract.Slot, request stream.Request) *contract.Conn {
	conn, err := dialSupervisor(ctx, slot, contract.Open{Stream: &request})
	if err != nil {
		return nil
	}
	var answer contract.StreamAnswer
	if _, err := conn.Receive(&answer); err != nil || !answer.HasTask {
		_ = conn.Close()
		return nil
	}
	return conn
}
