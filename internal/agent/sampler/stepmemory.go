package sampler

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

// stepMemory is a step's part of its attempt's memory, in bytes. A step that runs alone has all of it.
// One that has company has what its own processes hold, but never more than the attempt.
type stepMemory struct {
	processes residentSet

	// These cover the time since the step's last sample.
	own, ofAttempt int64
	hasCompany     bool

	// These cover its whole life.
	peak, attemptsPeak int64
	ofOthers           int64 // the least that the rest of the attempt has held
}

// take returns the most that the step has held since its last sample, and begins the next.
func (m *stepMemory) take(hasCompany bool) int64 {
	held := m.ofAttempt
	if m.hasCompany {
		held = min(held, m.own)
	}
	m.peak = max(m.peak, held)
	m.attemptsPeak = max(m.attemptsPeak, m.ofAttempt)
	m.own = 0
	m.ofAttempt = 0
	m.hasCompany = hasCompany
	return held
}

func (w *Watch) isOutsideCgroups() bool { return !w.InCgroup }

// hasCompany reports whether another step of the attempt runs, or has left processes that are counted apart.
func (w *Watch) hasCompany() bool {
	return slices.ContainsFunc(w.meter.watches, func(other *Watch) bool { return other != w && (!other.ended || len(other.pids) > 0) })
}

// readMemory measures the step's own processes.
func (w *Watch) readMemory() cgroup.Memory {
	const rest = 50 // Counting shared pages may take 2% of a core, for all watches together.
	memory := w.memory.processes.read(w.pids, rest*len(w.sampler.watches))
	w.memory.own = max(w.memory.own, memory.Peak)
	return memory
}

// sampleMemory returns the most that the step has held since its last sample. Its processes were listed at this time.
func (w *Watch) sampleMemory(listed time.Time) int64 {
	if w.InCgroup && w.memory.hasCompany {
		w.readMemory()
	}
	if !w.meter.readTime.After(listed) { // Otherwise another of its steps has had it read in this round.
		w.meter.read(true)
	}
	return w.memory.take(w.hasCompany())
}

// finishMemory takes the kernel's high-water mark for the step's largest process, or 0.
// It returns the most that the step has held since its last sample.
func (w *Watch) finishMemory(highWater int64) int64 {
	spike := w.memory.processes.missedSpike(highWater)
	if w.isOutsideCgroups() && spike > 0 {
		w.meter.raise(spike + w.memory.ofOthers)
	}
	if w.isOutsideCgroups() { // The next step must not count on what this one held.
		w.meter.held = max(0, w.meter.held-w.memory.processes.held)
	}
	w.meter.read(false)
	w.memory.own = max(w.memory.own, spike)
	held := w.memory.take(false)
	// The spike may also have come before the last sample.
	w.memory.peak = max(w.memory.peak, min(spike, w.memory.attemptsPeak))
	return held
}

// countCPU brings up to date the CPU time of a step that no cgroup counts.
func (w *Watch) countCPU() {
	now := time.Now()
	w.counted.advance(w.counted.read(w.pids), now, now, exists)
	w.cpuTime = max(w.cpuTime, w.counted.total.cpuTime())
}
