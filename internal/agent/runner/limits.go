package runner

import (
	"fmt"
	"strings"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/devices"
	"github.com/candor-batch/candor/internal/agent/limits"
	"github.com/candor-batch/candor/internal/agent/machine"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/model"
)

// nodeLimits is the part of a Node that measures and limits tasks.
type nodeLimits struct {
	Processes *procs.Tracker

	cpuMilli      int64 // what the machine has
	memoryBudget  limits.Memory
	processBudget limits.Processes
	memoryGuard   *limits.Guard        // nil without a memory cgroup
	processGuard  *limits.ProcessGuard // nil without a pids cgroup
}

// attemptLimits is what one attempt may use.
type attemptLimits struct {
	groupLimits procs.Limits
	memoryLimit int64          // bytes; 0 unless it is enforced
	meter       *sampler.Meter // set with the group

	// Attempt.mu guards these.
	oomKills     int64 // those that have been blamed on a runnable or on the task
	refusedForks int64 // likewise
	usedAtKill   int64 // the bytes that the guard had measured, or the limit at which the kernel killed
}

// openLimits kills the processes that a dead supervisor has left, and prepares to limit new ones.
func (n *Node) openLimits() error {
	config := procs.Config{Node: n.NodeID.Number(), Supervisor: n.ID.Number(), Layout: cgroup.Discover()}
	if n.Pod != nil { // Kubernetes sets a pod's limits.
		n.openTracker(config)
		return nil
	}
	home, settleErr := cgroup.Settle("candor-" + n.NodeID.String())
	if settleErr != nil {
		n.warn("%v", settleErr)
	}
	if home != config.Layout { // Releases without supervisors kept their cgroups where they were started.
		_ = procs.Sweep(config) // Opening the tracker reports what survives.
	}
	config.Layout = home
	n.openTracker(config)

	memory, err := machine.MemoryBytes(home)
	if err != nil {
		return err
	}
	n.cpuMilli = machine.CPUMilli(home)
	n.memoryBudget = limits.NewMemory(memory, n.MemoryMiB<<20)
	n.processBudget = limits.NewProcesses(machine.ProcessLimit(home))
	return n.limitPool()
}

func (n *Node) openTracker(config procs.Config) {
	n.Processes = procs.Open(config)
	n.onClose(n.Processes.Close)
	for _, warning := range n.Processes.Warnings() {
		n.warn("%s", warning)
	}
}

// limitPool sets the limits of all tasks together, and warns of each that the machine does not allow.
func (n *Node) limitPool() error {
	tree, err := n.Processes.Cgroups()
	if err != nil {
		n.warn("no cgroups (%v): scripts have no limits on memory, CPU, processes or devices, a kill for memory shows as SIGKILL, "+
			"peak memory is an estimate, and CPU time leaves out daemons", err)
		return n.checkEnforceMemory(err)
	}
	lacks := tree.Lacks()
	if lacks.Memory != nil {
		n.warn("no memory cgroup (%v): a task within its request may be killed for another's use, that shows as SIGKILL, "+
			"and peak memory is an estimate", lacks.Memory)
	} else {
		n.guardMemory(tree)
	}
	cpuErr := lacks.CPU
	if cpuErr == nil {
		cpuErr = tree.WeighPool(n.cpuMilli)
	}
	if cpuErr != nil {
		n.warn("no cpu cgroup (%v): CPU is not shared by what tasks asked for", cpuErr)
	} else {
		n.keepRunning(tree.BalanceCPU)
	}
	pidsErr := lacks.PIDs
	if pidsErr == nil {
		pidsErr = n.guardProcesses(tree)
	}
	if pidsErr != nil {
		n.warn("no pids cgroup (%v): one task can use up the node's processes", pidsErr)
	}
	return n.checkEnforceMemory(lacks.Memory)
}

// checkEnforceMemory takes the reason why there is no memory cgroup, or nil.
func (n *Node) checkEnforceMemory(lack error) error {
	if n.EnforceMemory && lack != nil {
		return fmt.Errorf("--enforce-memory needs a memory cgroup that the agent may write to, as root or in a systemd unit with Delegate=yes: %w", lack)
	}
	return nil
}

// makeGroup makes the cgroup of the attempt's scripts.
func (a *Attempt) makeGroup() error {
	if a.node.Pod == nil {
		a.chooseLimits()
	}
	group, err := a.node.Processes.NewGroup(a.groupLimits)
	if err != nil {
		return nodeFault{err}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.group = group
	if a.paused {
		group.Pause()
	}
	a.joinGuards()
	a.beginMetering()
	return nil
}

// joinGuards lets the node kill the attempt when memory or processes run short.
func (a *Attempt) joinGuards() {
	// A guard must not wait for a task, which may be stuck in a fork on a dead file server.
	task := &limits.Task{
		EvictForMemory:    func(e limits.Eviction) { go a.evictForMemory(e) },
		EvictForProcesses: func(used, share int64) { go a.evictForProcesses(used, share) },
		CheckOOMKills:     func() { go a.evictAfterOOMKill() },
	}
	leaveLater := func(remove func()) {
		a.undo = append(a.undo, func() error {
			remove()
			return nil
		})
	}
	if guard := a.node.memoryGuard; guard != nil {
		leaveLater(guard.Add(a.group.Cgroup().Name(), task))
	}
	if guard := a.node.processGuard; guard != nil {
		leaveLater(guard.Add(a.group.Cgroup().Name(), task))
	}
}

func (a *Attempt) chooseLimits() {
	n := a.node
	asked := a.spec.GetComputeResource()
	request := asked.GetMemoryMib() << 20
	if n.EnforceMemory && !a.task.Launch.NoMemoryLimit {
		a.memoryLimit = request
	}
	a.groupLimits = procs.Limits{
		Limits: cgroup.Limits{
			CPUMilli:      asked.GetCpuMilli(),
			MemoryRequest: request,
			MemoryLimit:   a.memoryLimit,
			Processes:     n.processBudget.OfTask(asked.GetCpuMilli(), n.cpuMilli),
			DeniedDevices: a.deniedDevices(),
		},
		OOMScoreAdj: n.memoryBudget.OOMScoreAdj(request),
	}
	if a.task.Launch.NoMemoryLimit { // It has named no amount, so it is ranked by its share of the CPUs.
		a.groupLimits.MemoryAllowance = min(asked.GetCpuMilli(), n.cpuMilli) * n.MemoryMiB / n.cpuMilli << 20
	}
	if a.sandbox != nil {
		a.groupLimits.ShmDir = a.sandbox.ShmDir()
	}
	if n.memoryGuard != nil {
		a.groupLimits.OOMScoreDelay = n.memoryGuard.OOMScoreDelay()
	}
}

// deniedDevices returns the device files that the attempt's scripts must not open, if the node can enforce that.
func (a *Attempt) deniedDevices() []cgroup.Device {
	denied, unknown := devices.Denied(a.task.Devices, a.node.Devices())
	if len(denied)+len(unknown) == 0 || a.node.canDenyDevices() != nil {
		return nil
	}
	if len(unknown) > 0 {
		a.log.Notice(0, "the node cannot tell which device files belong to %s, so this task can open every GPU", strings.Join(unknown, ", "))
	}
	return denied
}

func (n *Node) canDenyDevices() error {
	tree, err := n.Processes.Cgroups()
	if err != nil {
		return err
	}
	return tree.CanDenyDevices()
}

// LimitWarnings say what cannot be enforced on the devices and the container engine that the node has now.
func (n *Node) LimitWarnings() []string {
	if n.Pod != nil {
		return nil
	}
	var warnings []string
	if devices.HasFiles(n.Devices()) {
		if err := n.canDenyDevices(); err != nil {
			warnings = append(warnings, fmt.Sprintf("no rules for devices (%v): a script can open devices that are not its own", err))
		}
	}
	if engine, err := n.Engine(); err == nil {
		warnings = append(warnings, engine.Warnings()...)
	}
	return warnings
}

// containerLimits are the limits of the attempt's containers.
func (a *Attempt) containerLimits() container.Limits {
	return container.Limits{
		MemoryLimitBytes: a.memoryLimit,
		CPUMilli:         a.groupLimits.CPUMilli,
		Processes:        a.groupLimits.Processes,
		OOMScoreAdj:      a.groupLimits.OOMScoreAdj,
		Group:            a.group.Cgroup(),
	}
}

// blameLimits amends the outcome of a script that has ended.
func (a *Attempt) blameLimits(i int, outcome model.Outcome) model.Outcome {
	if a.takeOOMKills() {
		return a.outOfMemory(i, outcome, a.memoryLimit)
	}
	return a.blameProcessLimits(i, outcome)
}

// blameContainerLimits amends the outcome of a container that has ended.
func (a *Attempt) blameContainerLimits(i int, outcome model.Outcome, result container.Result) model.Outcome {
	if result.OOMKilled {
		return a.outOfMemory(i, outcome, result.MemoryLimitBytes)
	}
	if result.ProcessLimit > 0 {
		return a.outOfProcesses(i, outcome, a.reachedLimit(result.ProcessLimit, result.PeakThreads))
	}
	return a.blameFullPool(i, outcome)
}
