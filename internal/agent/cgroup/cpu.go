package cgroup

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"
)

// defaultCPUMilli is the weight of a group whose task asks for nothing.
const defaultCPUMilli = 1000

// CPUShares returns a task's weight on v1, which is also the unit that container engines take. A core is 1,024.
func CPUShares(cpuMilli int64) int64 {
	const least, most = 2, 1 << 18
	return min(max(cpuMilli*1024/1000, least), most)
}

// cpuWeight returns a task's weight on v2. A core is 40, so that the scale reaches as far as that of v1.
func cpuWeight(cpuMilli int64) int64 {
	const least, most = 1, 10_000
	return min(max(cpuMilli/25, least), most)
}

func (c controller) setWeight(cpuMilli int64) error {
	if c.Dir == "" {
		return nil
	}
	cpuMilli = cmp.Or(cpuMilli, defaultCPUMilli)
	if c.isV2 {
		return setNumber(c.Dir, "cpu.weight", cpuWeight(cpuMilli))
	}
	return setNumber(c.Dir, "cpu.shares", CPUShares(cpuMilli))
}

// weight is the reverse of setWeight.
func (c controller) weight() (cpuMilli int64) {
	if c.isV2 {
		return getNumber(c.Dir, "cpu.weight", "") * 25
	}
	return getNumber(c.Dir, "cpu.shares", "") * 1000 / 1024
}

// WeighPool gives all tasks together the weight of four busy processes on each core. By default
// they would weigh as much as one process, and the kernel would queue them on one core while another is idle.
func (t *Tree) WeighPool(machineCPUMilli int64) error {
	t.poolCPUMilli.Store(4 * machineCPUMilli)
	return t.cpu.setWeight(4 * machineCPUMilli)
}

// yieldingCPUMilli is a tenth of the weight of one of the supervisor's threads.
const yieldingCPUMilli = 100

// YieldCPU lets the supervisor run before the tasks, or ends that. It stands in for Throttle on v1, where
// tasks with the pool's usual weight could fill the memory while the supervisor waits for a core.
func (t *Tree) YieldCPU(shouldYield bool) {
	if t.memory.isV2 {
		return
	}
	weight := t.poolCPUMilli.Load()
	if shouldYield {
		weight = yieldingCPUMilli
	}
	_ = t.cpu.setWeight(weight) // The node has warned if it cannot set weights.
}

// slice returns the name of the systemd slice that holds the home, or "".
func (t *Tree) slice() string {
	home := t.home.controller(t.home.CPU)
	name := filepath.Base(filepath.Dir(home.path()))
	// The slices of a user's own systemd are unknown to the engine's.
	isSystemScope := strings.HasSuffix(home.Dir, ".scope") && !strings.Contains(home.path(), "/user@")
	if !isSystemScope || !strings.HasSuffix(name, ".slice") {
		return ""
	}
	return name
}

// supervisorCPUMilli is the weight of the home apart from its tasks. It is what v2 gives a cgroup by default.
const supervisorCPUMilli = 2500

// balanceInterval is how often the home's weight is brought up to date while it has rivals.
const balanceInterval = time.Second

// BalanceCPU keeps scripts and containers on one scale where systemd manages the containers, until ctx
// ends. Each container then competes with the whole home, so the home must weigh as much as all scripts in it.
func (t *Tree) BalanceCPU(ctx context.Context) {
	for {
		select {
		case <-t.rivalAdded:
		case <-ctx.Done():
			return
		}
		for t.weighHome() {
			select {
			case <-time.After(balanceInterval):
			case <-ctx.Done():
				return
			}
		}
	}
}

// weighHome sets the home's weight, and reports whether any container competes with it.
func (t *Tree) weighHome() (hasRivals bool) {
	var scripts int64
	for _, g := range t.activeGroups() {
		hasRivals = hasRivals || g.isBesideHome
		if g.hasForked {
			scripts += g.limits.CPUMilli
		}
	}
	for _, name := range t.othersGroups() {
		other := t.cpu.child(name)
		if len(Members(other.Dir)) > 0 {
			scripts += other.weight()
		}
	}
	_ = t.home.controller(t.home.CPU).setWeight(supervisorCPUMilli + scripts) // If it fails, the home keeps its weight.
	return hasRivals
}
