package runner

import (
	"context"
	"errors"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/procs"
)

// Sweep ends the scripts and containers of a dead supervisor, as Open does. It needs
// no room on any disk and starts no process, so it works where a successor cannot start.
func Sweep(ctx context.Context, node, supervisor ID) error {
	err := procs.Sweep(procs.Config{Node: node.Number(), Supervisor: supervisor.Number(), Layout: cgroup.Discover()})
	if engine, connectErr := container.Connect(ctx, supervisor.String()); connectErr == nil {
		err = errors.Join(err, engine.RemoveAll(ctx), engine.Close())
	}
	return err
}
