package container

import (
	"context"

	"github.com/moby/moby/client"
)

// create creates a container, ready to be started. If it fails, no container is left.
func (t *Task) create(ctx context.Context, request client.ContainerCreateOptions, _ Spec) (client.ContainerCreateResult, error) {
	return t.engine.api.ContainerCreate(ctx, request)
}
