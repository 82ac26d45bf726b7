package container

import (
	"context"
	"fmt"

	"github.com/moby/moby/client"

	"github.com/candor-batch/candor/internal/model"
)

// WrittenBytes returns the size of the writable layers of an attempt's containers.
// The engine walks their files to answer.
func (e *Engine) WrittenBytes(ctx context.Context, id model.AttemptID) (int64, error) {
	list, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true, Size: true, Filters: e.ofAttempt(id)})
	if err != nil {
		return 0, fmt.Errorf("measure containers: %w", err)
	}
	var total int64
	for _, c := range list.Items {
		total += c.SizeRw
	}
	return total, nil
}
