package sampler

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/model"
)

const (
	// All meters are read in one round. The time between rounds grows with their number, which bounds the cost.
	roundTimePerMeter = 4 * time.Millisecond
	minRoundTime      = 25 * time.Millisecond
	maxRoundTime      = time.Second
	// roundsPerScan spaces out the rounds that list the machine's processes, which tasks without cgroups need.
	roundsPerScan = 4

	// The use so far is reported after a tenth of the attempt's age, within these bounds.
	minReportGap, maxReportGap = 5 * time.Second, time.Minute
	// promptReportGap is the time until the first report, and until one of a peak that has grown.
	promptReportGap = 2 * time.Second
)

// Cgroups are some of the cgroups of an attempt. Their methods must not wait for its processes.
type Cgroups interface {
	CPUTime() time.Duration
	// ReadMemory returns what each has held since the last call.
	ReadMemory(now time.Time) []cgroup.Memory
}

// Meter measures what one attempt uses. All of the attempt's figures for memory come from it or are capped by it.
// The sampler's lock guards its fields.
type Meter struct {
	sampler *Sampler
	began   time.Time
	send    func(model.Usage)

	cgroups []Cgroups
	// watches has those that run, and those that have ended and may have left processes outside any cgroup.
	watches     []*Watch
	cpuOfFormer time.Duration // of the watches outside cgroups that are no longer listed

	readTime   time.Time
	held, peak int64 // bytes

	reportTime   time.Time
	reportedPeak int64
}

// Meter begins to measure an attempt, and reports its use so far from time to time. End must follow.
func (s *Sampler) Meter(report func(model.Usage)) *Meter {
	now := time.Now()
	m := &Meter{sampler: s, began: now, reportTime: now, send: report}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.meters[m] = struct{}{}
	if s.nextRound.IsZero() {
		s.nextRound = now.Add(minRoundTime)
		s.wakeBy(s.nextRound)
	}
	return m
}

// Add counts some cgroups as the attempt's until End.
func (m *Meter) Add(cgroups Cgroups) {
	m.sampler.mu.Lock()
	defer m.sampler.mu.Unlock()
	m.cgroups = append(m.cgroups, cgroups)
}

// HeldBy measures the bytes that the processes of one step hold now.
func (m *Meter) HeldBy(step string) (bytes int64) {
	s := m.sampler
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.refresh(s.watches)
	for _, w := range m.watches {
		if w.Step == step && !w.ended {
			bytes += w.readMemory().Held
		}
	}
	return bytes
}

// End stops the measuring, and returns the most bytes that the attempt has held at once.
func (m *Meter) End() (peakBytes int64) {
	s := m.sampler
	s.mu.Lock()
	defer s.mu.Unlock()
	m.read(false)
	for _, w := range m.watches {
		s.forget(w)
	}
	m.watches = nil
	delete(s.meters, m)
	return m.peak
}

// readMeters does a round if one is due. The caller holds s.mu.
func (s *Sampler) readMeters(now time.Time) {
	if s.nextRound.After(now) {
		return
	}
	if len(s.meters) == 0 {
		s.nextRound = time.Time{}
		return
	}
	gap := min(max(time.Duration(len(s.meters))*roundTimePerMeter, minRoundTime), maxRoundTime)
	scans := now.Sub(s.scanTime) >= min(roundsPerScan*gap, maxRoundTime) && s.hasWatchOutsideCgroups()
	if scans {
		s.scanTime = now
		s.index.refresh(s.watches)
	}
	for m := range s.meters {
		m.read(scans)
		if m.reportIsDue(now) {
			m.report(now)
		}
	}
	s.nextRound = time.Now().Add(gap)
}

func (s *Sampler) hasWatchOutsideCgroups() bool {
	for w := range s.watches {
		if !w.InCgroup {
			return true
		}
	}
	return false
}

// read brings the peaks up to date. Processes outside cgroups are read only if they have just been listed.
func (m *Meter) read(withProcesses bool) {
	now := time.Now()
	var parts []cgroup.Memory
	for _, cgroups := range m.cgroups {
		parts = append(parts, cgroups.ReadMemory(now)...)
	}
	if withProcesses {
		m.readTime = now
		parts = append(parts, m.readProcesses()...)
	}
	held, peak := combine(parts)
	m.raise(peak)
	if withProcesses || !slices.ContainsFunc(m.watches, (*Watch).isOutsideCgroups) {
		m.held = held
		for _, w := range m.watches {
			w.memory.ofOthers = min(w.memory.ofOthers, held-w.memory.processes.held)
		}
	}
}

// readProcesses measures the watches outside cgroups, and drops those of which nothing is left.
func (m *Meter) readProcesses() (parts []cgroup.Memory) {
	for _, w := range m.watches {
		if w.isOutsideCgroups() {
			parts = append(parts, w.readMemory())
			w.countCPU()
		}
	}
	m.watches = slices.DeleteFunc(m.watches, func(w *Watch) bool {
		isOver := w.ended && len(w.pids) == 0
		if isOver {
			m.cpuOfFormer += w.cpuTime
			m.sampler.forget(w)
		}
		return isOver
	})
	return parts
}

// combine returns what some parts hold together, and the most that they are known to have held at one moment.
// Their peaks may have come one after the other, so each is added only to what the others held throughout.
func combine(parts []cgroup.Memory) (held, peak int64) {
	var floor, rise int64
	for _, part := range parts {
		held += part.Held
		floor += part.Floor
		rise = max(rise, part.Peak-part.Floor)
	}
	return held, max(held, floor+rise)
}

// raise notes that the attempt has held this many bytes since the last reading.
func (m *Meter) raise(bytes int64) {
	m.peak = max(m.peak, bytes)
	for _, w := range m.watches {
		w.memory.ofAttempt = max(w.memory.ofAttempt, bytes)
	}
}

func (m *Meter) reportIsDue(now time.Time) bool {
	isFirst := m.reportTime.Equal(m.began)
	hasGrown := m.peak > m.reportedPeak+m.reportedPeak/100
	if isFirst || hasGrown {
		return now.Sub(m.reportTime) >= promptReportGap
	}
	return now.Sub(m.reportTime) >= min(max(now.Sub(m.began)/10, minReportGap), maxReportGap)
}

// report sends the use so far.
func (m *Meter) report(now time.Time) {
	cpu := m.cpuOfFormer
	for _, cgroups := range m.cgroups {
		cpu += cgroups.CPUTime()
	}
	for _, w := range m.watches {
		cpu += w.cpuTime
	}
	m.reportTime = now
	m.reportedPeak = m.peak
	m.send(model.Usage{
		CPUTime:         model.Duration(cpu.Round(time.Microsecond)),
		PeakMemoryBytes: m.peak,
		Elapsed:         model.Duration(time.Since(m.began).Round(time.Millisecond)),
	})
}

// reportPeak goes before an attempt's samples, so that the server never has one above the attempt's peak.
func (m *Meter) reportPeak() {
	if m.peak > m.reportedPeak {
		m.report(time.Now())
	}
}
