package runner

import (
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/limits"
	"github.com/candor-batch/candor/internal/model"
)

// guardProcesses limits the processes of all tasks together, and starts to watch them.
func (n *Node) guardProcesses(tree *cgroup.Tree) error {
	if err := tree.LimitProcesses(n.processBudget.Pool); err != nil {
		return err
	}
	n.processGuard = limits.NewProcessGuard(tree, n.processBudget, n.cpuMilli)
	n.keepRunning(n.processGuard.Run)
	return nil
}

// evictForProcesses kills an attempt that the guard has chosen.
func (a *Attempt) evictForProcesses(used, share int64) {
	detail := fmt.Sprintf("the node ran short of processes, and killed this task, which had %d processes and threads for a share of %d", used, share)
	a.evict(model.Outcome{ExitCode: exitKilled, Cause: model.CauseProcessLimit, Detail: detail}, detail)
	a.group.Kill()
}

// blameProcessLimits amends the outcome of a script that has ended.
func (a *Attempt) blameProcessLimits(i int, outcome model.Outcome) model.Outcome {
	if a.takeRefusedForks() {
		return a.outOfProcesses(i, outcome, a.reachedLimit(a.groupLimits.Processes, a.group.PeakThreads()))
	}
	return a.blameFullPool(i, outcome)
}

// blameFullPool covers kernels that do not say whose fork the pool has refused. A runnable that fails just then is taken for it.
func (a *Attempt) blameFullPool(i int, outcome model.Outcome) model.Outcome {
	guard := a.node.processGuard
	hasFailed := outcome.Cause == model.CauseExitCode || outcome.Cause == model.CauseSignal
	if hasFailed && guard != nil && guard.JustRefused(time.Now()) {
		return a.outOfProcesses(i, outcome, nodesLimit)
	}
	return outcome
}

// takeRefusedForks reports whether forks have been refused that no runnable is blamed for yet.
func (a *Attempt) takeRefusedForks() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.refusedForks
	a.refusedForks = a.group.RefusedForks()
	return a.refusedForks > before
}

// nodesLimit stands for a limit on processes that is not the task's own.
const nodesLimit = 0

// reachedLimit returns the limit that has refused a fork, which is own or nodesLimit. peak is 0 if it is not known.
func (a *Attempt) reachedLimit(own, peak int64) int64 {
	guard := a.node.processGuard
	stayedBelow := 0 < peak && peak < own
	poolIsSuspect := peak == 0 && guard != nil && guard.WasJustShort(time.Now())
	if stayedBelow || poolIsSuspect {
		return nodesLimit
	}
	return own
}

// outOfProcesses amends the outcome of a runnable that could not start a process. One that copes with that does not fail.
func (a *Attempt) outOfProcesses(i int, outcome model.Outcome, limit int64) model.Outcome {
	clause := fmt.Sprintf("the task may have %d processes and threads at once", limit)
	if limit == nodesLimit {
		clause = "the node had no room for more processes and threads"
	}
	a.tell(i, "could not start a process or a thread: "+clause)
	if outcome.Succeeded() {
		return outcome
	}
	return model.Outcome{ExitCode: outcome.ExitCode, Cause: model.CauseProcessLimit, WithinRequest: limit == nodesLimit, Detail: clause}
}
