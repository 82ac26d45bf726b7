package provisioner

import (
	"context"
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
)

// Pods serves the Kubernetes pools. Their cluster places pods by itself and can be
// watched, so they have a loop of their own, not a Backend. Their rows and tokens
// are those of machines.
type Pods interface {
	// Serve reconciles until ctx ends or something fails.
	Serve(context.Context, poolapi.Engine) error
	Check(context.Context, Job) ([]model.Blocker, error)
}

// share is the engine as the loop for VMs, or that for pods, sees it.
type share struct {
	poolapi.Engine
	ofPods  bool
	changed chan struct{}
}

func newShare(engine poolapi.Engine, ofPods bool) share {
	return share{engine, ofPods, make(chan struct{}, 1)}
}

func (s share) Changed() <-chan struct{} { return s.changed }

// View gives the jobs of a pool that has been removed to the loop for VMs.
func (s share) View(ctx context.Context) (poolapi.View, error) {
	view, err := s.Engine.View(ctx)
	isKubernetes := map[string]bool{}
	view.Pools = slices.DeleteFunc(slices.Clone(view.Pools), func(pool model.Pool) bool {
		isKubernetes[pool.Name] = pool.Kubernetes != nil
		return isKubernetes[pool.Name] != s.ofPods
	})
	view.Needs = slices.DeleteFunc(view.Needs, func(need poolapi.Need) bool { return isKubernetes[need.Demand.Pool] != s.ofPods })
	maps.DeleteFunc(view.Nodes, func(_ string, node poolapi.NodeUse) bool { return node.IsPod != s.ofPods })
	return view, err
}

// relayChanges passes the engine's news on to each share, until ctx ends.
func relayChanges(ctx context.Context, engine poolapi.Engine, shares ...share) {
	for {
		select {
		case <-engine.Changed():
		case <-ctx.Done():
			return
		}
		for _, s := range shares {
			select {
			case s.changed <- struct{}{}:
			default:
			}
		}
	}
}
