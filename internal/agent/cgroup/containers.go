package cgroup

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A container's cgroup is made by its engine, which is told only the parent. An engine that writes to
// the cgroup file system itself gets a parent in the pool, beside the task's group. One that goes
// through systemd accepts only a slice, and gets the one that holds the home.

const containersSuffix = "-containers"

// containers is what a Group knows of its task's containers.
type containers struct {
	mu           sync.Mutex
	wasUsed      bool
	isBesideHome bool
	dirs         []string // the memory cgroups of those that run or are starting; one may be listed twice
}

func (c *containers) everUsed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wasUsed
}

func (c *containers) list() (dirs []string, isBesideHome bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.distinctDirs(), c.isBesideHome && len(c.dirs) > 0
}

func (c *containers) distinctDirs() []string {
	return slices.Compact(slices.Sorted(slices.Values(c.dirs)))
}

// containerPool returns the pool's path, as an engine is told it. On v1 an engine uses one path in
// all hierarchies, although the pool's may differ between them. The path for CPU is chosen, because
// weights work only between siblings, while memory can be added up wherever it is.
func (t *Tree) containerPool() string {
	if t.cpu.Dir != "" {
		return t.cpu.path()
	}
	return t.pool.controller(t.pool.Memory).path()
}

// findMirrors returns containerPool in each of the v1 hierarchies and beside them, where an engine will make it.
func (t *Tree) findMirrors() []string {
	legacy := t.home.Memory
	if legacy.Dir == "" {
		return nil
	}
	var mirrors []string
	for _, mount := range Children(filepath.Dir(legacy.Mount)) {
		mirrors = append(mirrors, filepath.Join(mount, t.containerPool()))
	}
	return mirrors
}

// ContainerSlice returns the parent for the task's containers if systemd manages their cgroups, or "".
func (g *Group) ContainerSlice() string {
	if os.Geteuid() != 0 { // The engine may be the user's own, which has other slices.
		return ""
	}
	slice := g.tree.slice()
	g.containers.mu.Lock()
	defer g.containers.mu.Unlock()
	g.containers.wasUsed = true
	g.containers.isBesideHome = slice != ""
	return slice
}

// DockerScope returns the path of the cgroup that Docker will give a container in ContainerSlice.
func (g *Group) DockerScope(containerID string) string {
	home := g.tree.home
	return filepath.Join(filepath.Dir(home.controller(home.CPU).path()), "docker-"+containerID+".scope")
}

// MakeContainerParent makes a cgroup for all of the task's containers, with the task's limits on CPU
// and processes. It returns the path, or "" if there can be none. RemoveContainerParent must follow.
func (g *Group) MakeContainerParent() string {
	if os.Geteuid() != 0 { // What the engine made there could not be removed again.
		return ""
	}
	g.containers.mu.Lock()
	g.containers.wasUsed = true
	g.containers.mu.Unlock()
	g.RemoveContainerParent() // A dead supervisor may have left one of this name.

	t := g.tree
	path := filepath.Join(t.containerPool(), g.name+containersSuffix)
	parent := t.pool.At(path)
	for _, dir := range parent.Dirs() {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return ""
		}
	}
	// The node's warnings already name the controllers for which these fail.
	_ = parent.controller(parent.CPU).setWeight(g.limits.CPUMilli)
	_ = parent.controller(parent.PIDs).limitProcesses(g.limits.Processes)
	_ = parent.controller(parent.Memory).protectMemory(g.limits.MemoryRequest)
	return path
}

// RemoveContainerParent may be called after Release.
func (g *Group) RemoveContainerParent() {
	for _, pool := range g.tree.Pools() {
		Remove(filepath.Join(pool, g.name+containersSuffix))
	}
}

// AddContainer counts the memory of the cgroup at this path as the task's, until remove is called.
// The cgroup need not exist yet, and counts once however often it is added.
func (g *Group) AddContainer(path string) (remove func()) {
	container := g.tree.home.At(path)
	dir := container.controller(container.Memory).Dir
	c := &g.containers
	change := func(edit func([]string) []string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.wasUsed = true
		c.dirs = edit(c.dirs)
		setAttribute(g.memory.Dir, containersAttribute, strings.Join(c.distinctDirs(), "\n"))
	}
	change(func(dirs []string) []string { return append(dirs, dir) })
	if _, isBesideHome := c.list(); isBesideHome {
		select {
		case g.tree.rivalAdded <- struct{}{}:
		default:
		}
	}
	return func() {
		change(func(dirs []string) []string {
			i := slices.Index(dirs, dir)
			return slices.Delete(dirs, i, i+1)
		})
	}
}

// ContainerMembers lists the processes of the task's containers.
func (g *Group) ContainerMembers() []int {
	var pids []int
	dirs, _ := g.containers.list()
	for _, dir := range dirs {
		pids = append(pids, Members(dir)...)
	}
	return pids
}

// containersOutsidePool returns the memory cgroups of those containers that the pool does not count.
func (t *Tree) containersOutsidePool() []string {
	var outside []string
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, g := range t.active {
		dirs, _ := g.containers.list()
		for _, dir := range dirs {
			if !strings.HasPrefix(dir, t.memory.Dir+"/") {
				outside = append(outside, dir)
			}
		}
	}
	return outside
}

// SetCPUWeight gives a container's cgroup a weight on the scale of the tasks' groups. Engines take
// weights in the unit of v1, and differ in how they convert them for v2.
func (l Layout) SetCPUWeight(cpuMilli int64) error { return l.controller(l.CPU).setWeight(cpuMilli) }

// Counters are what the kernel has counted in a cgroup.
type Counters struct {
	CPUTime      time.Duration
	OOMKills     int64
	PeakThreads  int64
	RefusedForks int64
}

// Counters returns zero for what is not counted, and for a cgroup that is gone.
func (l Layout) Counters() Counters {
	memory := l.controller(l.Memory)
	pids := l.controller(l.PIDs)
	cpuV1 := time.Duration(getNumber(l.CPUAcct.Dir, "cpuacct.usage", ""))
	cpuV2 := time.Duration(getNumber(l.Unified.Dir, "cpu.stat", "usage_usec ")) * time.Microsecond
	return Counters{
		CPUTime:      max(cpuV1, cpuV2),
		OOMKills:     getNumber(memory.Dir, memory.oomFile(), "oom_kill "),
		PeakThreads:  getNumber(pids.Dir, "pids.peak", ""),
		RefusedForks: getNumber(pids.Dir, "pids.events", "max "),
	}
}

// HasMemoryOnV1 reports whether memory is on v1. There a cgroup is told of every kill for memory
// below any of its ancestors, so that notice does not prove that it has lost a process.
func (l Layout) HasMemoryOnV1() bool { return l.Memory.Dir != "" }

// WatchRefusedForks calls refused soon after each time that the cgroup meets a limit on processes, until ctx ends.
func (l Layout) WatchRefusedForks(ctx context.Context, refused func()) {
	if events := newControlFile(l.controller(l.PIDs).Dir, "pids.events", unix.O_RDONLY); events != nil {
		watchFile(ctx, events.path, refused)
	}
}
