// Package limits decides how a node's tasks share its memory and processes. It is internal to Candor.
package limits

import (
	"github.com/candor-batch/candor/internal/agent/machine"
)

const mib = 1 << 20

// Memory is how much memory a node's tasks may use, in bytes.
type Memory struct {
	// Pool is the limit of all tasks together.
	Pool int64
	// Margin is the room below which memory is short. It gives the Guard time to act before the kernel does.
	Margin int64
	// capacity is the memory that the kernel compares a process with when it chooses one to kill.
	capacity int64
}

// NewMemory works out the limits from the memory that the node has, and from what it offers.
// Tasks may use all but the system's reserve, and no less than the offer.
func NewMemory(has, offers int64) Memory {
	margin := min(max(has/64, 32*mib), 512*mib, has/16)
	pool := max(offers, has-machine.MemoryReserve(has)) + margin
	return Memory{Pool: pool, Margin: margin, capacity: min(pool, has)}
}

// OOMScoreAdj returns the oom_score_adj for the processes of a task. It matters if the Guard is too late.
//
// The kernel kills the process with the highest sum of its size and this many thousandths of the capacity.
// So it chooses any task's process before the system's, and among those the one furthest over its request.
func (m Memory) OOMScoreAdj(request int64) int {
	const least, most = 2, 1000
	return int(max(most-most*min(request, m.capacity)/m.capacity, least))
}

// Processes is how many processes and threads a node's tasks may have.
type Processes struct {
	// Pool is the limit of all tasks together.
	Pool int64
}

// NewProcesses leaves a quarter of what the node can have to the system, the agent and the supervisor.
func NewProcesses(has int64) Processes { return Processes{Pool: max(has-has/4, 1)} }

// OfTask returns the limit of a task that has this share of the node's CPUs. The smallest
// task gets a quarter of the pool, and one that fills the node three quarters.
func (p Processes) OfTask(cpuMilli, nodeCPUMilli int64) int64 {
	forShare := p.Pool * min(cpuMilli, nodeCPUMilli) / (2 * nodeCPUMilli)
	return max(p.Pool/4+forShare, 1)
}
