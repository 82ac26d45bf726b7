package candorapi

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
)

const (
	maxNodeHistory = 100
	maxReasonBytes = 1024
)

func (a *API) listNodes(r *rest.Request) (any, error) {
	nodes, err := a.Engine.Nodes(r.Context())
	nodes = slices.DeleteFunc(nodes, func(n model.Node) bool { return !r.Caller.SeesNode(n) })
	return object{"nodes": nodes}, err
}

func (a *API) getNode(r *rest.Request) (any, error) {
	node, err := a.Engine.Node(r.Context(), r.Path("node"))
	if err != nil {
		return nil, err
	}
	if !r.Caller.SeesNode(node) {
		return nil, model.NotFound.Errorf("node %q was not found", node.Name)
	}
	node.History, err = a.Store.NodeHistory(r.Context(), node.Name, maxNodeHistory)
	return node, err
}

func (a *API) drainNode(r *rest.Request) (any, error) {
	var body struct {
		Reason string
		Down   bool
	}
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	if strings.TrimSpace(body.Reason) == "" {
		return nil, model.InvalidArgument.Errorf("reason must say why the node is drained: the jobs that wait for it are told")
	}
	if err := rest.CheckText("reason", body.Reason, maxReasonBytes); err != nil {
		return nil, err
	}
	r.Detail = body.Reason
	return a.Engine.Drain(r.Context(), r.Path("node"), body.Reason, r.Caller.User, body.Down)
}

func (a *API) resumeNode(r *rest.Request) (any, error) {
	return a.Engine.Resume(r.Context(), r.Path("node"))
}

func (a *API) clearDevice(r *rest.Request) (any, error) {
	return a.Engine.ClearDevice(r.Context(), r.Path("node"), r.Path("device"))
}

func (a *API) removeNode(r *rest.Request) (any, error) {
	return rest.Empty, a.Engine.RemoveNode(r.Context(), r.Path("node"))
}
