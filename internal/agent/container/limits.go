package container

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/moby/moby/api/types/container"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

// Limits are what a task's containers may use. A field that is zero sets nothing.
type Limits struct {
	// MemoryLimitBytes is enforced on each container.
	MemoryLimitBytes int64
	CPUMilli         int64 // their weight against other tasks
	Processes        int64 // threads count too
	OOMScoreAdj      int
	// Group is the cgroup of the task's scripts, with which the containers' memory is counted.
	Group *cgroup.Group
}

// applyLimits sets the task's limits on a container. Its options may only tighten them.
func (t *Task) applyLimits(host *container.HostConfig, spec Spec) {
	limits := t.config.Limits
	if limits.CPUMilli > 0 && t.engine.weighsCPU {
		shares := cgroup.CPUShares(limits.CPUMilli)
		host.CPUShares = min(cmp.Or(host.CPUShares, shares), shares)
	}
	if host.OomScoreAdj >= 0 { // Only a privileged container may have a negative one.
		host.OomScoreAdj = max(host.OomScoreAdj, limits.OOMScoreAdj)
	}
	t.limitProcesses(host, spec)
	t.limitMemory(host, spec)
}

// Warnings say which limits the engine cannot enforce.
func (e *Engine) Warnings() []string {
	if !e.limitsProcesses {
		return []string{"the container engine has no pids cgroup: one container can use up the node's processes"}
	}
	return nil
}

func (t *Task) limitProcesses(host *container.HostConfig, spec Spec) {
	limit := t.config.Limits.Processes
	if limit == 0 || !t.engine.limitsProcesses {
		return
	}
	if own := host.PidsLimit; own != nil {
		if 0 < *own && *own <= limit {
			return
		}
		spec.note(fmt.Sprintf("--pids-limit is lowered to the task's limit of %d", limit))
	}
	host.PidsLimit = &limit
}

func (t *Task) limitMemory(host *container.HostConfig, spec Spec) {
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

// chooseCgroupParent decides where the engine puts the cgroups of the task's containers. The caller holds t.mu.
func (t *Task) chooseCgroupParent() {
	group := t.config.Limits.Group
	if group == nil {
		return
	}
	if !t.engine.cgroupfs {
		t.cgroupParent = group.ContainerSlice()
		return
	}
	t.cgroupParent = group.MakeContainerParent()
	t.meter.setParent(t.cgroupParent)
}

func (t *Task) removeCgroupParent() {
	if t.engine.cgroupfs && t.cgroupParent != "" {
		t.config.Limits.Group.RemoveContainerParent()
	}
}

// expectCgroup makes the cgroup of a container that is about to start part of the task, until remove is called.
// The engine says where that is only after the start, by which time the container may have filled the node's
// memory, and another task would be killed for it.
func (t *Task) expectCgroup(id string) (remove func()) {
	group := t.config.Limits.Group
	switch {
	case t.cgroupParent == "":
		return func() {}
	case t.engine.cgroupfs:
		return group.AddContainer(filepath.Join(t.cgroupParent, id))
	}
	return group.AddContainer(group.DockerScope(id))
}

// addCgroup makes the cgroup of a container that has started part of the task, until remove is called.
func (t *Task) addCgroup(path string) (remove func()) {
	limits := t.config.Limits
	if limits.Group == nil {
		return func() {}
	}
	if !t.engine.cgroupfs && t.cgroupParent != "" {
		_ = hierarchies().At(path).SetCPUWeight(limits.CPUMilli) // The engine has set one that comes close.
	}
	return limits.Group.AddContainer(path)
}
