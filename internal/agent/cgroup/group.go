package cgroup

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// reusablePeak is the charge of memory below which a cgroup is reused for another task, which saves
// the smallest tasks a quarter of a millisecond. A Gauge has never lowered the mark of such a cgroup.
const reusablePeak = gaugeNoise

// Limits are what one task may use. A field that is zero sets nothing, and neither does
// one whose controller the node lacks.
type Limits struct {
	CPUMilli      int64 // its weight against other tasks
	MemoryRequest int64 // bytes
	MemoryLimit   int64 // bytes
	Processes     int64 // threads count too
	DeniedDevices []Device

	// MemoryAllowance stands for the request when tasks are ranked, if it is larger.
	MemoryAllowance int64
	// ShmDir leads any supervisor to the /dev/shm that the task shares with others of its job.
	ShmDir string
}

// Group is the cgroup of one task.
type Group struct {
	tree   *Tree
	name   string
	dirs   []string // one in each hierarchy
	limits Limits

	unified           string // "" without v2
	memory, cpu, pids controller

	files        []*controlFile // all of those below
	isHot        bool           // it keeps them open
	folder       *controlFile   // on v2, what a new process is cloned into
	moves        []move         // on v1, one for each hierarchy
	events       *controlFile
	cpuUsage     *controlFile
	memoryEvents *controlFile
	pidsEvents   *controlFile

	gauge Gauge

	// These are what earlier tasks have used in this cgroup.
	cpuBefore    time.Duration
	faultsBefore int64

	hasForked atomic.Bool
	// refusedAtKill is not nil once Kill has forbidden all forks. It holds how many had been refused until then.
	refusedAtKill atomic.Pointer[int64]

	containers containers
}

// move holds the two "tasks" files by which a thread enters a v1 cgroup and leaves it again.
type move struct{ in, out *controlFile }

// newGroup works out a group's folders and files. It does not create them.
func newGroup(t *Tree, name string, deniesDevices bool) *Group {
	pool := t.pool
	if deniesDevices {
		pool.Devices = t.devices.legacy
	}
	layout := pool.Child(name)
	g := &Group{tree: t, name: name, dirs: layout.Dirs(), unified: layout.Unified.Dir}
	g.memory = t.memory.child(name)
	g.cpu = t.cpu.child(name)
	g.pids = t.pids.child(name)

	file := func(dir, name string, flags int) *controlFile {
		f := newControlFile(dir, name, flags)
		if f != nil {
			g.files = append(g.files, f)
		}
		return f
	}
	for i, dir := range pool.Dirs() {
		if exit := t.exits[dir]; exit != nil {
			g.moves = append(g.moves, move{in: file(g.dirs[i], "tasks", unix.O_WRONLY), out: exit})
		}
	}
	g.folder = file(g.unified, "", unix.O_DIRECTORY)
	g.events = file(g.unified, "cgroup.events", unix.O_RDONLY)
	if g.unified != "" {
		g.cpuUsage = file(g.unified, "cpu.stat", unix.O_RDONLY)
	} else {
		g.cpuUsage = file(layout.CPUAcct.Dir, "cpuacct.usage", unix.O_RDONLY)
	}
	g.gauge.memory = g.memory
	g.gauge.highWater = file(g.memory.Dir, g.memory.peakFile(), unix.O_RDONLY)
	g.memoryEvents = file(g.memory.Dir, g.memory.oomFile(), unix.O_RDONLY)
	g.pidsEvents = file(g.pids.Dir, "pids.events", unix.O_RDONLY)
	return g
}

// Name differs between all groups in a pool.
func (g *Group) Name() string { return g.name }

func (g *Group) keepFilesOpen() {
	g.isHot = true
	for _, f := range g.files {
		f.keepOpen()
	}
}

// apply writes those limits that differ from the previous task's.
func (g *Group) apply(limits Limits) error {
	previous := g.limits
	g.limits = limits
	g.gauge.begin(g.faultsBefore)
	if limits.CPUMilli != previous.CPUMilli {
		if err := g.cpu.setWeight(limits.CPUMilli); err != nil {
			return err
		}
	}
	if limits.Processes != previous.Processes {
		if err := g.pids.limitProcesses(limits.Processes); err != nil {
			return err
		}
	}
	g.publishLimits(previous)
	if limits.MemoryRequest != previous.MemoryRequest {
		if err := g.memory.protectMemory(limits.MemoryRequest); err != nil {
			return err
		}
	}
	if limits.MemoryLimit > 0 {
		return g.limitMemory(limits.MemoryLimit)
	}
	return nil
}

func (c controller) limitProcesses(limit int64) error {
	if c.Dir == "" {
		return nil
	}
	if limit == 0 {
		return set(c.Dir, "pids.max", "max")
	}
	return setNumber(c.Dir, "pids.max", limit)
}

// protectMemory has the kernel take pages from other tasks first, as long as the cgroup holds less than this. Only v2 can.
func (c controller) protectMemory(bytes int64) error {
	if !c.isV2 {
		return nil
	}
	return setNumber(c.Dir, "memory.low", bytes)
}

func (g *Group) limitMemory(limit int64) error {
	if err := setNumber(g.memory.Dir, g.memory.limitFile(), limit); err != nil {
		return err
	}
	// A task at its limit must be killed, and not swap. v1 limits memory and swap together.
	swapFile := g.memory.pick("memory.memsw.limit_in_bytes", "memory.swap.max")
	err := set(g.memory.Dir, swapFile, g.memory.pick(strconv.FormatInt(limit, 10), "0"))
	if errors.Is(err, fs.ErrNotExist) { // This kernel does not count swap.
		return nil
	}
	return err
}

// Fork calls fork so that the process which it starts with attr begins its life in the group.
//
// On v1 the calling thread enters the group for the time of the call, so the goroutine must be
// locked to its thread. That must not be the main thread, because the kernel charges all of the
// supervisor's memory to the main thread's cgroup, and looks only at main threads for a process to kill.
func (g *Group) Fork(attr *syscall.SysProcAttr, fork func() error) error {
	const thisThread = "0"
	g.hasForked.Store(true)
	for _, m := range g.moves {
		if err := m.in.write(thisThread); err != nil {
			return err
		}
		defer m.out.write(thisThread) //nolint:errcheck // Returning to the supervisor's own cgroup cannot fail.
	}
	if g.folder == nil {
		return fork()
	}
	return g.folder.use(func(fd int) error {
		attr.UseCgroupFD = true
		attr.CgroupFD = fd
		return fork()
	})
}

// Members lists the group's processes.
func (g *Group) Members() []int {
	if g.isHot && g.events != nil && g.events.number("populated ") == 0 {
		return nil
	}
	return Members(g.dirs[0])
}

// Kill makes sure that no member escapes SIGKILL by forking. With v2 and Linux 5.14 it kills
// them all in one step. Elsewhere it forbids forks, and the caller must send the signals.
func (g *Group) Kill() {
	if err := set(g.unified, "cgroup.kill", "1"); err == nil {
		return
	}
	refused := g.RefusedForks()
	g.refusedAtKill.Store(&refused)
	_ = set(g.pids.Dir, "pids.max", "0")
}

// CPUTime returns the CPU time that the task has used, or 0 if it is not counted.
func (g *Group) CPUTime() time.Duration {
	if g.unified != "" {
		return time.Duration(g.cpuUsage.number("usage_usec "))*time.Microsecond - g.cpuBefore
	}
	return time.Duration(g.cpuUsage.number("")) - g.cpuBefore
}

// CountsMemory reports whether the group is in a memory cgroup.
func (g *Group) CountsMemory() bool { return g.memory.Dir != "" }

// ReadMemory returns what the task's scripts have held since the last call.
func (g *Group) ReadMemory(now time.Time) []Memory { return []Memory{g.gauge.Read(now)} }

// ChargedMemory returns the most bytes that were charged at once, with the cache of files, or 0 if that is not known.
func (g *Group) ChargedMemory() int64 { return g.gauge.Charged() }

// OOMKills returns how many members the kernel has killed for lack of memory.
func (g *Group) OOMKills() int64 { return g.memoryEvents.number("oom_kill ") }

// RefusedForks returns how often a member could not start a process or a thread because of a limit.
// On v2 from Linux 6.11 that is only the group's own limit. See Tree.RefusedForks.
func (g *Group) RefusedForks() int64 {
	if refused := g.refusedAtKill.Load(); refused != nil {
		return *refused
	}
	return g.pidsEvents.number("max ")
}

// PeakThreads returns the most processes and threads that the group has held, or 0 before Linux 6.1.
func (g *Group) PeakThreads() int64 { return getNumber(g.pids.Dir, "pids.peak", "") }

// Release ends the task's use of the group, whose processes have had at least this many page faults. The group
// may be reused if the task ended cleanly, which means that none of its processes had to be signalled.
//
// It returns the task's CPU time. For a task so small that ReadMemory may have missed it, it also estimates the peak.
func (g *Group) Release(endedCleanly bool, faults int64) (cpu time.Duration, smallPeak int64) {
	cpu = g.CPUTime()
	charged := g.ChargedMemory()
	if charged < gaugeNoise {
		smallPeak = min(charged, faults*pageSize) // The charge alone may be for cache, or an earlier task's.
	}
	g.cpuBefore += cpu
	g.faultsBefore += faults
	g.hasForked.Store(false)
	g.tree.put(g, endedCleanly && charged < reusablePeak && g.looksUnused())
	return cpu, smallPeak
}

// looksUnused reports whether the group has no limit or count that would mislead its next task.
func (g *Group) looksUnused() bool {
	if g.limits.MemoryLimit > 0 || g.containers.everUsed() {
		return false
	}
	return g.OOMKills() == 0 && g.RefusedForks() == 0
}

func (g *Group) remove() {
	g.gauge.Close()
	for _, f := range g.files {
		f.close()
	}
	g.tree.removing.Lock()
	defer g.tree.removing.Unlock()
	for _, dir := range slices.Backward(g.dirs) {
		Remove(dir)
	}
}
