package container

import (
	"fmt"

	"github.com/moby/moby/api/types/container"
)

// Limits are what a task's containers may use.
type Limits struct {
	// MemoryLimitBytes is enforced on each container, unless it is 0.
	MemoryLimitBytes int64
}

func (t *Task) applyLimits(host *container.HostConfig, spec Spec) {
	limit := t.config.Limits.MemoryLimitBytes
	if limit == 0 {
		return
	}
	if host.Memory > limit || host.MemorySwap > limit || host.MemorySwap < 0 {
		spec.note(fmt.Sprintf("--memory and --memory-swap are lowered to the task's %d MiB, which this node enforces", limit>>20))
	}
	const engineMinimum = 6 << 20
	if host.Memory == 0 || host.Memory > limit {
		host.Memory = max(limit, engineMinimum)
	}
	host.MemorySwap = host.Memory // This counts memory and swap together.
}
