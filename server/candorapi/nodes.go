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
	if err != nil {
		return nil, err
	}
	planned, err := a.plannedJobs(r)
	if err != nil {
		return nil, err
	}
	nodes = slices.DeleteFunc(nodes, func(n model.Node) bool { return !r.Caller.SeesNode(n) })
	for i := range nodes {
		nodes[i].PlannedFor = planned[nodes[i].Name]
	}
	return object{"nodes": nodes}, nil
}

// plannedJobs returns the jobs that nodes are held for, without naming those that the caller may not see.
func (a *API) plannedJobs(r *rest.Request) (map[string]*model.PlannedJob, error) {
	all, err := a.Engine.PlannedJobs(r.Context())
	shown := make(map[string]*model.PlannedJob, len(all))
	for node, job := range all {
		if !r.Caller.SeesJob(job.Job) {
			job = model.PlannedJob{StartTime: job.StartTime}
		}
		shown[node] = &job
	}
	return shown, err
}

func (a *API) getNode(r *rest.Request) (any, error) {
	node, err := a.Engine.Node(r.Context(), r.Path("node"))
	if err != nil {
		return nil, err
	}
	if !r.Caller.SeesNode(node) {
		return nil, model.NotFound.Errorf("node %q was not found", node.Name)
	}
	planned, err := a.plannedJobs(r)
	if err != nil {
		return nil, err
	}
	node.PlannedFor = planned[node.Name]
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
