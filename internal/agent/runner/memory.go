package runner

import (
	"fmt"

	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/model"
)

// outOfMemory amends the outcome of a runnable in which the kernel killed a process.
// That fails it even if it exits with 0, as the last command of a pipe would.
func (a *Attempt) outOfMemory(i int, outcome model.Outcome, limitBytes int64) model.Outcome {
	reason := "the node ran out of memory"
	if limitBytes > 0 {
		reason = fmt.Sprintf("it reached the memory limit of %d MiB", limitBytes>>20)
	}
	a.tell(i, "had a process killed by the kernel: "+reason)
	killed := model.Outcome{ExitCode: outcome.ExitCode, Cause: model.CauseOutOfMemory, MemoryLimitMiB: limitBytes >> 20}
	if outcome.Succeeded() {
		killed.ExitCode = exitKilled
	}
	if a.node.Pod != nil && a.node.Pod.Tasks > 1 {
		killed.Detail = "the tasks of a pod share its memory, so the process may have been another task's"
	}
	return killed
}

// takeOOMKills reports whether there are kills that no runnable is blamed for yet.
func (a *Attempt) takeOOMKills() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.oomKills
	a.oomKills = a.group.OOMKills()
	if a.node.Pod != nil {
		a.oomKills = pod.OOMKills()
	}
	return a.oomKills > before
}

// failForLastOOMKills covers the processes that no script waits for, such as those that
// a step or ssh has started here from another node.
func (a *Attempt) failForLastOOMKills() {
	if a.takeOOMKills() {
		a.fail(a.outOfMemory(noRunnable, model.Outcome{}, a.memoryLimit))
	}
}
