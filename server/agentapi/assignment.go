package agentapi

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/control/assignment"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// spec is the one entry of API.specs.
type spec = assignment.Builder

func (a *API) builder() *assignment.Builder {
	if builder, found := a.specs.Get(0); found {
		return builder
	}
	builder := assignment.NewBuilder(assignment.Options{
		Store: a.Store, Vault: a.Vault, Config: a.Engine.Config, JobToken: a.Guard.JobToken,
		Key: a.Key, MaxLogBytes: a.MaxLogBytes, URL: a.URL, Authority: a.Authority, Logger: a.Logger,
	})
	a.specs.Add(0, builder)
	return builder
}

// complete replaces the engine's part of an assignment with the whole.
func (a *API) complete(ctx context.Context, to *agentproto.Assignment, timeLimit time.Duration) error {
	whole, err := a.builder().Build(ctx, assignment.Facts{
		Attempt: to.Attempt, Retry: to.Retry, AssignTime: to.AssignTime, TimeLimit: timeLimit,
		Hosts: to.Hosts, NodeIndex: to.NodeIndex, Devices: to.Devices, Slots: to.Lanes, Images: to.Images,
	})
	if err != nil {
		return err
	}
	*to = whole
	return nil
}

func sizeOf(a *agentproto.Assignment) int { return a.Size() }
