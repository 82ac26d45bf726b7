package runner

import (
	"errors"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/model"
)

// nodeLimits is the part of a Node that measures and limits tasks.
type nodeLimits struct {
	Processes *procs.Tracker
}

// attemptLimits is what one attempt may use.
type attemptLimits struct {
	memoryLimit int64 // bytes; 0 unless it is enforced
	oomKills    int64 // those that a runnable has been blamed for; guarded by Attempt.mu
}

// openLimits kills the processes that a dead supervisor has left, and prepares to limit new ones.
func (n *Node) openLimits() error {
	home, err := cgroup.Settle("candor-" + n.NodeID.String())
	if err != nil {
		n.warn("%v", err)
	}
	n.Processes = procs.Open(procs.Config{Node: n.NodeID.Number(), Supervisor: n.ID.Number(), Layout: home})
	n.onClose(n.Processes.Close)
	for _, warning := range n.Processes.Warnings() {
		n.warn("%s", warning)
	}
	if n.EnforceMemory && !n.Processes.CanLimitMemory() {
		return errors.New("--enforce-memory needs a memory cgroup that the agent may write to: run it as root, or in a systemd unit with Delegate=yes")
	}
	return nil
}

func (a *Attempt) makeGroup() error {
	if a.node.EnforceMemory && !a.task.Launch.NoMemoryLimit {
		a.memoryLimit = a.spec.GetComputeResource().GetMemoryMib() << 20
	}
	group, err := a.node.Processes.NewGroup(a.memoryLimit)
	if err != nil {
		return nodeFault{err}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.group = group
	if a.paused {
		group.Pause()
	}
	return nil
}

// containerLimits are the limits of the attempt's containers.
func (a *Attempt) containerLimits() container.Limits {
	return container.Limits{MemoryLimitBytes: a.memoryLimit}
}

// blameLimits amends the outcome of a script that has ended.
func (a *Attempt) blameLimits(i int, outcome model.Outcome) model.Outcome {
	if a.takeOOMKills() {
		return a.outOfMemory(i, outcome, a.memoryLimit)
	}
	return outcome
}

// blameContainerLimits amends the outcome of a container that has ended.
func (a *Attempt) blameContainerLimits(i int, outcome model.Outcome, result container.Result) model.Outcome {
	if result.OOMKilled {
		return a.outOfMemory(i, outcome, result.MemoryLimitBytes)
	}
	return outcome
}
