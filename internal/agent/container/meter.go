package container

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/candor-batch/candor/internal/model"
)

const (
	cgroupRoot     = "/sys/fs/cgroup"
	sampleInterval = 200 * time.Millisecond
)

// meter counts what a task's containers use. The engine removes a container's
// cgroup as it exits, but a parent cgroup keeps the totals. Where there can be
// no parent, each container's own counters are sampled while it lives.
type meter struct {
	mu       sync.Mutex
	parent   string                 // set before the first container, if at all
	readings map[string]model.Usage // by cgroup
}

// makeParent makes the cgroup under which the task's containers will run. If the agent may
// not, the task gets no parent: the engine could make one, but nobody would remove it again.
func (m *meter) makeParent(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir := filepath.Join(cgroupRoot, "memory", name)
	if _, err := os.Stat(filepath.Join(cgroupRoot, "cgroup.controllers")); err == nil {
		dir = filepath.Join(cgroupRoot, name)
	}
	if err := os.Mkdir(dir, 0o755); err == nil {
		m.parent = "/" + name
	}
}

func (m *meter) readParent() {
	if m.parent != "" {
		m.record(m.parent)
	}
}

// cgroupOf returns the memory cgroup of a process, or "" if the process is not in the container with this id.
func cgroupOf(pid int, id string) string {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return "" // It has ended already.
	}
	cgroups, _ := process.Cgroups()
	// The id is checked because the engine may be in another PID namespace than the agent.
	i := slices.IndexFunc(cgroups, func(c procfs.Cgroup) bool {
		countsMemory := c.HierarchyID == 0 || slices.Contains(c.Controllers, "memory")
		return countsMemory && strings.Contains(c.Path, id)
	})
	if i < 0 {
		return ""
	}
	return cgroups[i].Path
}

// watch samples a container's cgroup until ctx ends. With a parent cgroup there is no need to.
func (m *meter) watch(ctx context.Context, cgroup string) {
	if m.parent != "" {
		return
	}
	go func() {
		for ctx.Err() == nil {
			m.record(cgroup)
			time.Sleep(sampleInterval)
		}
	}()
}

func (m *meter) record(cgroup string) {
	cpu, peak := readCgroup(cgroupRoot, cgroup)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.readings == nil {
		m.readings = map[string]model.Usage{}
	}
	last := m.readings[cgroup] // A cgroup that is gone reads as zero.
	m.readings[cgroup] = model.Usage{CPUTime: max(last.CPUTime, model.Duration(cpu)), PeakMemoryBytes: max(last.PeakMemoryBytes, peak)}
}

func (m *meter) usage() (total model.Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, reading := range m.readings {
		total.CPUTime += reading.CPUTime
		total.PeakMemoryBytes = max(total.PeakMemoryBytes, reading.PeakMemoryBytes)
	}
	return total
}

// readCgroup returns a cgroup's usage. It tries the files of both v1 and v2, and those that are missing read as 0.
func readCgroup(root, cgroup string) (cpu time.Duration, peakBytes int64) {
	number := func(hierarchy, file, key string) int64 {
		data, _ := os.ReadFile(filepath.Join(root, hierarchy, cgroup, file))
		_, rest, _ := strings.Cut(string(data), key)
		line, _, _ := strings.Cut(rest, "\n")
		n, _ := strconv.ParseInt(line, 10, 64)
		return n
	}
	cpuV1 := time.Duration(number("cpuacct", "cpuacct.usage", ""))
	cpuV2 := time.Duration(number("", "cpu.stat", "usage_usec ")) * time.Microsecond
	peakV1 := number("memory", "memory.max_usage_in_bytes", "")
	peakV2 := max(number("", "memory.peak", ""), number("", "memory.current", "")) // Kernels before 5.19 have no memory.peak.
	return max(cpuV1, cpuV2), max(peakV1, peakV2)
}

// removeCgroups removes the empty parents that match, in every hierarchy.
func removeCgroups(pattern string) {
	for _, hierarchy := range []string{"", "*"} {
		dirs, _ := filepath.Glob(filepath.Join(cgroupRoot, hierarchy, pattern)) // The pattern is valid.
		for _, dir := range dirs {
			_ = os.Remove(dir) // A cgroup that is left behind is empty, and does no harm.
		}
	}
}
