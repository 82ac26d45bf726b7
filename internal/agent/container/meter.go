package container

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

const sampleInterval = 200 * time.Millisecond

// hierarchies says where the cgroup hierarchies are mounted.
var hierarchies = sync.OnceValue(cgroup.Discover)

// meter counts what a task's containers use. The engine removes a container's cgroup as it exits, so
// its counters are sampled while it lives. Where the task has a parent cgroup, that keeps exact totals.
type meter struct {
	mu       sync.Mutex
	parent   string
	readings map[string]cgroup.Counters // by the path of the cgroup
	// gauges has the parent's, or else one for each container that runs.
	gauges          []*cgroup.Gauge
	chargedToFormer int64 // the most bytes, among the gauges that have been dropped
	// reachedAtParent is set once the parent's peak of processes has been blamed on a container.
	reachedAtParent bool
}

func (m *meter) setParent(path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.parent = path
	if path != "" {
		m.gauges = append(m.gauges, hierarchies().At(path).NewGauge())
	}
}

func (m *meter) hasParent() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.parent != ""
}

func (m *meter) readParent() {
	m.mu.Lock()
	parent := m.parent
	m.mu.Unlock()
	if parent != "" {
		m.record(parent)
	}
}

// cgroupOf returns the path of the cgroup of the container with this id, or "" if the process is not in it.
func cgroupOf(pid int, id string) string {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return "" // It has ended already.
	}
	cgroups, _ := process.Cgroups()
	for _, c := range cgroups {
		countsMemory := c.HierarchyID == 0 || slices.Contains(c.Controllers, "memory")
		// The id is checked because the engine may be in another PID namespace than the agent.
		above, below, found := strings.Cut(c.Path, id)
		if countsMemory && found {
			suffix, _, _ := strings.Cut(below, "/") // Podman runs the process one level further down.
			return above + id + suffix
		}
	}
	return ""
}

// watch samples a container's cgroup until ctx ends.
func (m *meter) watch(ctx context.Context, path string) {
	if !m.hasParent() {
		gauge := hierarchies().At(path).NewGauge()
		m.mu.Lock()
		m.gauges = append(m.gauges, gauge)
		m.mu.Unlock()
		context.AfterFunc(ctx, func() { m.dropGauges(func(other *cgroup.Gauge) bool { return other == gauge }) })
	}
	go func() {
		for ctx.Err() == nil {
			m.record(path)
			time.Sleep(sampleInterval)
		}
	}()
	// A container that cannot fork often exits before the next sample.
	go hierarchies().At(path).WatchRefusedForks(ctx, func() { m.record(path) })
}

func (m *meter) record(path string) {
	now := hierarchies().At(path).Counters()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.readings == nil {
		m.readings = map[string]cgroup.Counters{}
	}
	last := m.readings[path] // A cgroup that is gone reads as zero.
	m.readings[path] = cgroup.Counters{
		CPUTime:      max(last.CPUTime, now.CPUTime),
		OOMKills:     max(last.OOMKills, now.OOMKills),
		PeakThreads:  max(last.PeakThreads, now.PeakThreads),
		RefusedForks: max(last.RefusedForks, now.RefusedForks),
	}
}

func (m *meter) reading(path string) cgroup.Counters {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.readings[path]
}

// reachedProcessLimit reports whether a container that has ended had reached its limit.
func (m *meter) reachedProcessLimit(path string, limit int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The parent also knows of a container that ended before it could be watched.
	parentIsFull := limit > 0 && m.readings[m.parent].PeakThreads >= limit
	isNews := parentIsFull && !m.reachedAtParent
	m.reachedAtParent = m.reachedAtParent || parentIsFull
	return isNews || m.readings[path].RefusedForks > 0
}

// peakThreads returns the most processes and threads in a container or in its parent.
func (m *meter) peakThreads(path string) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return max(m.readings[path].PeakThreads, m.readings[m.parent].PeakThreads)
}

func (m *meter) cpuTime() (total time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for path, reading := range m.readings {
		if m.parent == "" || path == m.parent {
			total += reading.CPUTime
		}
	}
	return total
}

func (m *meter) readMemory(now time.Time) []cgroup.Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	parts := make([]cgroup.Memory, len(m.gauges))
	for i, gauge := range m.gauges {
		parts[i] = gauge.Read(now)
	}
	return parts
}

func (m *meter) chargedMemory() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	charged := m.chargedToFormer
	for _, gauge := range m.gauges {
		charged = max(charged, gauge.Charged())
	}
	return charged
}

func (m *meter) dropGauges(shouldGo func(*cgroup.Gauge) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gauges = slices.DeleteFunc(m.gauges, func(gauge *cgroup.Gauge) bool {
		if !shouldGo(gauge) {
			return false
		}
		m.chargedToFormer = max(m.chargedToFormer, gauge.Charged())
		gauge.Close()
		return true
	})
}
