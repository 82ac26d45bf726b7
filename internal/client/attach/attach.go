// Package attach opens a stream into a running task, for exec, port-forward and srun. It is internal to Candor.
package attach

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/coder/websocket"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/stream"
	"github.com/candor-batch/candor/openapi/client"
)

// ErrNotStarted is within the error for a task that has yet to start, so that a caller can wait and try again.
var ErrNotStarted = errors.New("the task has not started")

// Open returns a stream that the task's node has answered with Ready. It waits while the node sets the task up, and ctx
// bounds only that. The server refuses with a *client.APIError at first, and later with a stream.Refusal, as the node does.
func Open(ctx context.Context, api *client.Client, job model.JobName, task int, request stream.Request) (*stream.Conn, error) {
	socket, err := dial(ctx, api, job, task)
	if err != nil {
		return nil, err
	}
	conn := stream.NewConn(stream.NewSocket(socket, stream.SilenceTimeout))
	go conn.SendHeartbeats(stream.HeartbeatInterval)
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = ask(conn, request)
	if !stopWatching() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func dial(ctx context.Context, api *client.Client, job model.JobName, task int) (*websocket.Conn, error) {
	request, err := client.NewEnterTaskRequest(api.Server, job.Project, job.Location, job.ID, task)
	if err != nil {
		return nil, err
	}
	upgrade := &upgrader{api: api}
	socket, _, err := websocket.Dial(ctx, request.URL.String(), &websocket.DialOptions{HTTPClient: &http.Client{Transport: upgrade}})
	if upgrade.failure != nil {
		return nil, upgrade.failure
	}
	return socket, err
}

// upgrader sends the handshake as the API's client sends any request, to the same servers and with the same token.
type upgrader struct {
	api     *client.Client
	failure error // This is kept here, because the library would wrap it in words of its own.
}

func (u *upgrader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := u.send(request.Clone(request.Context()))
	u.failure = err
	return response, err
}

func (u *upgrader) send(request *http.Request) (*http.Response, error) {
	for _, edit := range u.api.RequestEditors {
		if err := edit(request.Context(), request); err != nil {
			return nil, err
		}
	}
	response, err := u.api.Client.Do(request)
	if err != nil || response.StatusCode == http.StatusSwitchingProtocols {
		return response, err
	}
	_, err = client.Read(response, nil)
	switch {
	case err == nil:
		return nil, errors.New("the answer is not a WebSocket; a proxy on the way must pass those on")
	case response.Header.Get(stream.NotStartedHeader) != "":
		return nil, notStarted{err}
	}
	return nil, err
}

type notStarted struct{ error }

func (e notStarted) Unwrap() []error { return []error{e.error, ErrNotStarted} }

func ask(conn *stream.Conn, request stream.Request) error {
	if err := conn.SendJSON(stream.KindRequest, request); err != nil {
		return err
	}
	kind, payload, err := conn.Receive()
	switch {
	case errors.Is(err, io.EOF):
		return stream.ErrNodeHungUp
	case err != nil:
		return err
	case kind == stream.KindRefusal:
		return stream.Refusal(payload)
	case kind != stream.KindReady:
		return fmt.Errorf("the task's node has answered with a frame of the kind %d", kind)
	}
	return nil
}
