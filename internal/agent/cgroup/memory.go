package cgroup

import (
	"path/filepath"
	"strings"
)

func (c controller) limitFile() string { return c.pick("memory.limit_in_bytes", "memory.max") }
func (c controller) totalFile() string { return c.pick("memory.usage_in_bytes", "memory.current") }
func (c controller) oomFile() string   { return c.pick("memory.oom_control", "memory.events") }

// peakFile is missing on v2 before Linux 5.19.
func (c controller) peakFile() string { return c.pick("memory.max_usage_in_bytes", "memory.peak") }

// used returns the bytes that a task holds in a cgroup: its own pages, in memory or swapped out,
// and its files in tmpfs. The cache of other files does not count, because the kernel can drop it.
// inTmpfs is the most of that which can be files in a tmpfs, or their inodes.
func (c controller) used() (total, inTmpfs int64) { return c.usedIn(get(c.Dir, "memory.stat")) }

// usedIn is used for a memory.stat that has been read.
func (c controller) usedIn(stat []byte) (total, inTmpfs int64) {
	if !c.isV2 {
		inTmpfs = sumIn(stat, "total_shmem ", "total_swap ")
		return inTmpfs + sumIn(stat, "total_rss "), inTmpfs
	}
	inTmpfs = sumIn(stat, "shmem ", "slab_unreclaimable ") + getNumber(c.Dir, "memory.swap.current", "")
	return inTmpfs + sumIn(stat, "anon ", "kernel_stack ", "pagetables ", "sock "), inTmpfs
}

// unreclaimable returns the bytes in a cgroup that the kernel cannot drop to make room.
// inodeBytes is what the inodes of files in a tmpfs are known to take there.
func (c controller) unreclaimable(inodeBytes int64) int64 {
	stat := get(c.Dir, "memory.stat")
	if c.isV2 {
		return getNumber(c.Dir, "memory.current", "") - sumIn(stat, "active_file ", "inactive_file ", "slab_reclaimable ")
	}
	// v1 does not tell the kernel's caches, which may be huge, from the page tables and stacks that
	// processes need. Even for tiny processes those stay below a quarter of their own pages.
	pages := sumIn(stat, "total_rss ", "total_shmem ")
	return pages + min(getNumber(c.Dir, "memory.kmem.usage_in_bytes", ""), pages/4+inodeBytes)
}

// ancestors returns the cgroups above c.
func (c controller) ancestors() []controller {
	var ancestors []controller
	for _, dir := range c.Lineage() {
		if dir != c.Dir {
			ancestors = append(ancestors, controller{Location: Location{Mount: c.Mount, Dir: dir}, isV2: c.isV2})
		}
	}
	return ancestors
}

// MemoryLimit returns the tightest limit on memory, in bytes, of l and its ancestors, or Unlimited.
func (l Layout) MemoryLimit() int64 {
	own := l.controller(l.Memory)
	limit := own.memoryLimit()
	for _, ancestor := range own.ancestors() {
		limit = min(limit, ancestor.memoryLimit())
	}
	return limit
}

// memoryLimit counts memory.high as a limit too, since processes hardly run above it.
func (c controller) memoryLimit() int64 {
	limit := getLimit(c.Dir, c.limitFile())
	if c.isV2 {
		return min(limit, getLimit(c.Dir, "memory.high"))
	}
	return limit
}

// ProcessLimit returns the tightest limit on processes of l and its ancestors, or Unlimited.
func (l Layout) ProcessLimit() int64 {
	limit := int64(Unlimited)
	for _, dir := range l.controller(l.PIDs).Lineage() {
		limit = min(limit, getLimit(dir, "pids.max"))
	}
	return limit
}

// LimitMemory limits the memory of all tasks together.
func (t *Tree) LimitMemory(bytes int64) error {
	return setNumber(t.memory.Dir, t.memory.limitFile(), bytes)
}

// Throttle has the kernel slow down all tasks that allocate memory while the pool holds more than
// this. Unlimited ends that. Only v2 can throttle.
func (t *Tree) Throttle(bytes int64) {
	if t.memory.isV2 {
		_ = setNumber(t.memory.Dir, "memory.high", bytes) // The pool's limit holds without it.
	}
}

// Room returns the bytes that the pool holds, and how many more fit under its limit and those
// of its ancestors. File cache counts as room. inodeBytes is what the inodes in jobs' /dev/shm take.
func (t *Tree) Room(inodeBytes int64) (held, room int64) {
	held = t.memory.unreclaimable(inodeBytes)
	room = getLimit(t.memory.Dir, t.memory.limitFile()) - held
	for _, dir := range t.containersOutsidePool() {
		room -= t.memory.at(dir).unreclaimable(0)
	}
	for _, ancestor := range t.memory.ancestors() {
		if limit := ancestor.memoryLimit(); limit < Unlimited {
			room = min(room, limit-ancestor.unreclaimable(inodeBytes))
		}
	}
	return held, room
}

// at returns another cgroup of the same hierarchy.
func (c controller) at(dir string) controller {
	c.Dir = dir
	return c
}

// MemoryUse is what one task holds, and what it has asked for, in bytes.
type MemoryUse struct {
	Group              string // its name
	Used               int64
	InTmpfs            int64 // the most of Used that can lie in ShmDir
	Request, Allowance int64 // see Limits
	ShmDir             string
}

// MemoryUses covers the tasks of all of the node's supervisors.
func (t *Tree) MemoryUses() []MemoryUse {
	var uses []MemoryUse
	add := func(name string, limits Limits, containerDirs []string) {
		use := MemoryUse{Group: name, Request: limits.MemoryRequest, Allowance: limits.MemoryAllowance, ShmDir: limits.ShmDir}
		use.Used, use.InTmpfs = t.memory.child(name).used()
		for _, dir := range containerDirs {
			used, _ := t.memory.at(dir).used() // A container has its own /dev/shm.
			use.Used += used
		}
		uses = append(uses, use)
	}
	for _, g := range t.activeGroups() {
		add(g.name, g.limits, g.containerDirs)
	}
	for _, name := range t.othersGroups() {
		dir := t.memory.child(name).Dir
		limits, found := publishedLimits(dir)
		// A group without processes may wait for its next task, or hold only containers.
		containerDirs := strings.FieldsFunc(getAttribute(dir, containersAttribute), func(r rune) bool { return r == '\n' })
		if found && len(containerDirs)+len(Members(dir)) > 0 {
			add(name, limits, containerDirs)
		}
	}
	return uses
}

// snapshot is what is known of an active group at one moment.
type snapshot struct {
	name          string
	limits        Limits
	hasForked     bool
	containerDirs []string
	isBesideHome  bool // it has a container that competes with the home for CPU
}

func (t *Tree) activeGroups() []snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	snapshots := make([]snapshot, 0, len(t.active))
	for _, g := range t.active {
		dirs, isBesideHome := g.containers.list()
		snapshots = append(snapshots, snapshot{
			name: g.name, limits: g.limits, hasForked: g.hasForked.Load(), containerDirs: dirs, isBesideHome: isBesideHome,
		})
	}
	return snapshots
}

// othersGroups returns the names of the groups that belong to the tasks of other supervisors.
func (t *Tree) othersGroups() []string {
	var names []string
	for _, dir := range Children(t.pool.Dirs()[0]) {
		name := filepath.Base(dir)
		owner, _, _ := strings.Cut(name, "-")
		if owner != t.owner && isTaskOf(owner, dir) {
			names = append(names, name)
		}
	}
	return names
}
