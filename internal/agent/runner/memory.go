package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/limits"
	"github.com/candor-batch/candor/internal/agent/machine"
	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// guardMemory limits the memory of all tasks together, and starts to watch it.
func (n *Node) guardMemory(tree *cgroup.Tree) {
	if err := tree.LimitMemory(n.memoryBudget.Pool); err != nil {
		n.warn("no memory is reserved for the system: %v", err)
	}
	alarms := make(chan struct{}, 1)
	n.memoryGuard = limits.NewGuard(tree, machine.Kernel{}, nodeSandboxes{n}, n.memoryBudget.Margin)
	n.keepRunning(func(ctx context.Context) { tree.WatchMemory(ctx, n.memoryBudget.Margin, alarms) })
	n.keepRunning(func(ctx context.Context) { n.memoryGuard.Run(ctx, alarms) })
}

// nodeSandboxes is the guard's way to the node's sandboxes, which are opened after it or not at all.
type nodeSandboxes struct{ node *Node }

func (s nodeSandboxes) ShmDirs() []string {
	if s.node.sandboxes == nil {
		return nil
	}
	return s.node.sandboxes.ShmDirs()
}

func (s nodeSandboxes) DiscardIdleIf(shouldGo func(shmDir string) bool) {
	if s.node.sandboxes != nil {
		s.node.sandboxes.DiscardIdleIf(shouldGo)
	}
}

// evictForMemory kills an attempt that the guard has chosen.
func (a *Attempt) evictForMemory(e limits.Eviction) {
	if e.ShmBytes > 0 && a.sandbox != nil {
		a.sandbox.Retire()
	}
	a.noteUseAtKill(e.Used)
	detail := a.describeEviction(e)
	reason := "the node ran short of memory: " + detail
	if e.IsChosen {
		reason = "the node ran short of memory, and this task was furthest over its share: " + detail
	}
	a.evict(model.Outcome{ExitCode: exitKilled, Cause: model.CauseOutOfMemory, Detail: detail}, reason)
	a.group.Kill() // The attempt would take milliseconds to get there.
}

func (a *Attempt) noteUseAtKill(bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.usedAtKill = max(a.usedAtKill, bytes)
}

// describeEviction leaves out what the attempt used, because its peak is the one figure for that.
func (a *Attempt) describeEviction(e limits.Eviction) string {
	const roundUp = 1<<20 - 1
	if !e.IsChosen {
		return fmt.Sprintf("another task of its job was over its share, and the %d MiB in the /dev/shm that they share had to go", (e.ShmBytes+roundUp)>>20)
	}
	detail := "it " + requestClause(&a.task, a.groupLimits.MemoryRequest)
	if left := e.LeftInShm >> 20; left > 0 {
		detail += fmt.Sprintf(", and its use includes %d MiB that lay in its job's /dev/shm", left)
	}
	return detail
}

// requestClause says what memory a task has asked for, or has been given because it named none.
func requestClause(task *agentproto.Assignment, requestBytes int64) string {
	switch {
	case task.Launch.NoMemoryLimit:
		return "named no amount of memory"
	case task.Defaults.Memory:
		return fmt.Sprintf("had the default of %d MiB", requestBytes>>20)
	}
	return fmt.Sprintf("asked for %d MiB", requestBytes>>20)
}

// withinRequestClause says that a task has kept to its request, and whether that was its own.
func withinRequestClause(task *agentproto.Assignment, requestBytes int64) string {
	if task.Defaults.Memory {
		return fmt.Sprintf("was within the default of %d MiB", requestBytes>>20)
	}
	return fmt.Sprintf("was within the %d MiB that it asked for", requestBytes>>20)
}

// evictAfterOOMKill kills the rest of an attempt that has lost a process because the node ran out of
// memory. One with a limit of its own runs on, and fails when its runnable ends.
func (a *Attempt) evictAfterOOMKill() {
	if a.memoryLimit > 0 || a.ctx.Err() != nil {
		return
	}
	a.mu.Lock()
	hasNewKills := a.group.OOMKills() > a.oomKills
	a.mu.Unlock()
	if hasNewKills {
		a.evict(a.killedByKernel(exitKilled, 0), "the node ran out of memory")
	}
}

// outOfMemory amends the outcome of a runnable in which the kernel killed a process.
// That fails it even if it exits with 0, as the last command of a pipe would.
func (a *Attempt) outOfMemory(i int, outcome model.Outcome, limitBytes int64) model.Outcome {
	exitCode := outcome.ExitCode
	if outcome.Succeeded() {
		exitCode = exitKilled
	}
	killed := a.killedByKernel(exitCode, limitBytes)
	reason := "the node ran out of memory"
	if killed.MemoryLimitMiB > 0 {
		reason = fmt.Sprintf("it reached the memory limit of %d MiB", killed.MemoryLimitMiB)
	}
	a.tell(i, "had a process killed by the kernel: "+reason)
	return killed
}

// killedByKernel returns the outcome of an attempt that has lost a process for memory, under this limit or none.
func (a *Attempt) killedByKernel(exitCode int, limitBytes int64) model.Outcome {
	killed := model.Outcome{ExitCode: exitCode, Cause: model.CauseOutOfMemory, MemoryLimitMiB: limitBytes >> 20}
	if p := a.node.Pod; p != nil {
		if p.Tasks > 1 {
			killed.Detail = "the tasks of a pod share its memory, so the process may have been another task's"
		}
		return killed
	}
	kill := a.describeOOMKill(limitBytes)
	if kill.reachedLimit() {
		a.noteUseAtKill(limitBytes) // The kernel has dropped all cache before it kills.
		return killed
	}
	killed.MemoryLimitMiB = 0
	killed.Detail = "it " + requestClause(&a.task, kill.request)
	if kill.wasWithinRequest() {
		killed.WithinRequest = true
		killed.Detail = "it " + withinRequestClause(&a.task, kill.request) + ", so something else took the memory"
	}
	return killed
}

func (a *Attempt) describeOOMKill(limitBytes int64) oomKill {
	kill := oomKill{limit: limitBytes, peak: a.group.ChargedMemory()}
	if !a.task.Launch.NoMemoryLimit {
		kill.request = a.groupLimits.MemoryRequest
	}
	a.mu.Lock()
	containers := a.containers
	a.mu.Unlock()
	if containers != nil {
		kill.peak += containers.ChargedMemory()
		kill.peakIsSampled = containers.UsageIsSampled()
	}
	if guard := a.node.memoryGuard; guard != nil {
		kill.allWereWithin = guard.AllWereWithinRequest(time.Now())
	}
	return kill
}

// takeOOMKills reports whether there are kills that no runnable is blamed for yet.
func (a *Attempt) takeOOMKills() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.oomKills
	a.oomKills = a.countOOMKills()
	return a.oomKills > before
}

// countOOMKills is how many of the task's processes the kernel has killed for memory.
func (a *Attempt) countOOMKills() int64 {
	if a.node.Pod != nil {
		return pod.OOMKills()
	}
	return a.group.OOMKills()
}

// failForLastOOMKills covers the processes that no script waits for, such as those that
// a step or ssh has started here from another node. It also notes if they met the limit on processes.
func (a *Attempt) failForLastOOMKills() {
	if a.takeOOMKills() {
		a.fail(a.outOfMemory(noRunnable, model.Outcome{}, a.memoryLimit))
	}
	a.blameProcessLimits(noRunnable, model.Outcome{})
}
