package container

import (
	"context"
	"net/netip"

	"github.com/moby/moby/client"

	"github.com/candor-batch/candor/internal/agent/ports"
	"github.com/candor-batch/candor/internal/agent/procs"
)

// Members lists the container's processes, as far as the supervisor can see them. Those that were
// started in it later do not descend from its first one, so they are known by their cgroup.
func (c *Container) Members() []int {
	if c.PID == 0 {
		return nil
	}
	return procs.Select(func(pid int) bool { return cgroupOf(pid, c.id) == c.cgroup })
}

// Address returns the container's own address on a bridge of the supervisor's network. It is
// not valid if there is none, as with a rootless engine, where that address would be some other machine's.
func (c *Container) Address(ctx context.Context) netip.Addr {
	engine := c.task.engine
	seen, err := engine.api.ContainerInspect(ctx, c.id, client.ContainerInspectOptions{})
	if err != nil || engine.isRootless || seen.Container.NetworkSettings == nil {
		return netip.Addr{}
	}
	for _, endpoint := range seen.Container.NetworkSettings.Networks {
		if endpoint != nil && endpoint.IPAddress.IsValid() && ports.IsLocal(endpoint.Gateway) {
			return endpoint.IPAddress
		}
	}
	return netip.Addr{}
}
