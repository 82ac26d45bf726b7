// Package streamapi lets a client into a running task, for exec, port-forward and srun. It checks
// and records the request, and then passes bytes between the client and the node. It is internal to Candor.
package streamapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/hashicorp/yamux"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/stream"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

const (
	// requestTimeout is how long a client may take to say what it wants.
	requestTimeout = 30 * time.Second
	// recheckInterval is how often the token of an open stream is checked again.
	recheckInterval = 2 * time.Second
)

// API serves streams. It is set up by its fields.
type API struct {
	Engine *engine.Engine
	Jobs   *jobs.Service
	Guard  *auth.Guard
	// OpenStream opens a stream to a node.
	OpenStream func(ctx context.Context, node string) (*yamux.Stream, error)

	limits  limits
	repeats repeats
}

// Routes declares the route. Only the leader has the nodes' connections.
func (a *API) Routes() []rest.Route {
	return []rest.Route{{Operation: "enterTask", Rule: trust.Submit, ServedBy: rest.Leader, Load: rest.LongLived, Handler: a.enter}}
}

// target is a running task that a caller may enter.
type target struct {
	job *store.Job
	state.Whereabouts
}

// enter refuses what it can before the upgrade, so that the refusal has a status.
func (a *API) enter(r *rest.Request) (any, error) {
	// A browser sends the console's cookie with a WebSocket of any page on the same site.
	if r.Header.Get("Origin") != "" {
		return nil, model.PermissionDenied.Errorf("a web page may not enter a task")
	}
	if r.Header.Get("Upgrade") == "" {
		return nil, model.InvalidArgument.Errorf("this route opens a WebSocket; a proxy on the way must pass the Upgrade header on")
	}
	task, err := a.findTarget(r)
	if err != nil {
		return nil, err
	}
	release, err := a.limits.acquire(r.Caller, task.Node)
	if err != nil {
		return nil, err
	}
	defer release()
	node, err := a.OpenStream(r.Context(), task.Node)
	if err != nil {
		return nil, err
	}
	defer node.Close()
	socket, err := websocket.Accept(r.Writer, r.Request, nil)
	if err != nil {
		return rest.Written{}, nil // Accept has answered.
	}
	client := stream.NewSocket(socket, stream.SilenceTimeout)
	defer client.Close()

	ctx, end := context.WithCancelCause(r.Context())
	defer end(nil)
	if err := a.passRequest(r, task, client, node); err != nil {
		end(stream.Refusal(rest.Public(err, r.Logger).Message))
	}
	go func() { end(a.watchRights(ctx, r.Token, task.job)) }()
	relay(ctx, client, node)
	return rest.Written{}, nil
}

func (a *API) findTarget(r *rest.Request) (target, error) {
	ctx := r.Context()
	name := r.JobName()
	task, err := strconv.Atoi(r.Path("task"))
	if err != nil || task < 0 {
		return target{}, model.InvalidArgument.Errorf("a task's index is a number from 0, not %q", r.Path("task"))
	}
	job, err := a.Jobs.ToEnter(ctx, r.Caller, name, task)
	if err != nil {
		return target{}, err
	}
	found, err := a.Engine.Locate(ctx, job.Number, task, r.Caller.Trusted)
	if err != nil || found.Node != "" {
		return target{job, found}, err
	}
	hasEnded, err := a.Jobs.HasTaskEnded(ctx, name, task)
	if err != nil {
		return target{}, err
	}
	if hasEnded {
		return target{}, model.FailedPrecondition.Errorf("task %d of job %s has ended, and only a running task can be entered", task, name.ID)
	}
	r.Writer.Header().Set(stream.NotStartedHeader, "1")
	return target{}, model.FailedPrecondition.Errorf("task %d of job %s is not running yet", task, name.ID)
}

// passRequest hands the client's request to the node, once it is on record.
func (a *API) passRequest(r *rest.Request, task target, client *stream.Socket, node *yamux.Stream) error {
	request, err := readRequest(stream.NewConn(client))
	if err != nil {
		return model.InvalidArgument.Errorf("the stream's request: %v", err)
	}
	request.Attempt = task.Attempt
	if err := a.record(r.Context(), r.Caller, task.job, request); err != nil {
		return err
	}
	if err := stream.NewConn(node).SendJSON(stream.KindRequest, request); err != nil {
		return model.Unavailable.Errorf("the request cannot be passed to node %s: %v", task.Node, err)
	}
	return nil
}

func readRequest(client *stream.Conn) (stream.Request, error) {
	timeout := time.AfterFunc(requestTimeout, func() { _ = client.Close() })
	defer timeout.Stop()
	var request stream.Request
	kind, payload, err := client.Receive()
	if err != nil {
		return request, err
	}
	if kind != stream.KindRequest {
		return request, fmt.Errorf("the first frame must be of the kind %d, not %d", stream.KindRequest, kind)
	}
	if err := json.Unmarshal(payload, &request); err != nil {
		return request, err
	}
	return request, request.Check()
}

// watchRights returns once the token may no longer enter the job, or ctx has ended. A failure to check ends no stream.
func (a *API) watchRights(ctx context.Context, token string, job *store.Job) error {
	ticker := time.NewTicker(recheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		caller, err := a.Guard.Recheck(ctx, token, trust.Submit, job.Name.Project)
		if err == nil {
			err = caller.May(trust.Enter, job)
		}
		if errors.Is(err, model.Unauthenticated) || errors.Is(err, model.PermissionDenied) {
			return stream.Refusal(err.Error())
		}
	}
}
