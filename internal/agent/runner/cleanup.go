package runner

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// cleanUp ends what still runs, completes the log and returns what was used.
func (a *Attempt) cleanUp() (usage model.Usage) {
	var errs []error
	if a.ssh != nil { // This comes first, so that new sessions go to the job's other tasks.
		errs = append(errs, a.ssh.Close())
	}
	if a.group != nil {
		mayHoldOutput := a.hasLeftovers.Load() || anyOpen(a.pipes)
		if mayHoldOutput && a.group.HasPipeReader() {
			a.noteCutPipe(a.lastRunnable())
		}
		errs = append(errs, a.endProcesses())
		a.background.Wait()
		a.streams.drain()
		a.stepServer.Wait()
		a.failForLastOOMKills()
		errs = append(errs, a.reclaimFolder())
		for _, p := range a.pipes {
			p.close()
		}
		peak := a.meter.End()
		usage = a.group.Close()
		usage.CPUTime += a.cpuTimeOfSidecars()
		usage.PeakMemoryBytes = cmp.Or(peak, usage.PeakMemoryBytes)
	}
	for _, undo := range slices.Backward(a.undo) {
		errs = append(errs, undo())
	}
	if a.containers != nil {
		usage.CPUTime += model.Duration(a.containers.CPUTime())
	}
	// The guard also counts what other tasks have left in the job's /dev/shm.
	a.mu.Lock()
	usage.PeakMemoryBytes = max(usage.PeakMemoryBytes, a.usedAtKill)
	a.mu.Unlock()
	if err := errors.Join(errs...); err != nil {
		a.log.Notice(a.lastRunnable(), "cleaning up after the task: %v", err)
	}
	a.log.Close()
	usage.CPUTime = model.Duration(time.Duration(usage.CPUTime).Round(time.Microsecond))
	return usage
}

func (a *Attempt) lastRunnable() int { return max(0, len(a.spec.GetRunnables())-1) }
