package cgroup

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// reusablePeak is the peak of memory below which a cgroup is reused for another task,
// which saves the smallest tasks a quarter of a millisecond. Most kernels cannot reset
// a cgroup's peak, so a reported peak below this may be that of an earlier task.
const reusablePeak = 4 << 20

// Group is the cgroup of one task. It keeps the control files that every task needs open.
type Group struct {
	tree *Tree
	name string
	fds  []int // all that it has open

	dir       int    // on v2, the folder that a new process is cloned into
	moves     []move // on v1, one for each hierarchy
	populated counter
	cpu       counter
	cpuUnit   time.Duration
	cpuBefore time.Duration // used by earlier tasks in this cgroup
	peak      counter
	oomKills  counter
	limited   bool // it has a memory limit
}

// move holds the two open "tasks" files by which a thread enters a v1 cgroup and leaves it again.
type move struct{ in, out int }

// counter is a number in an open control file. It follows key at the start of a line, or
// is the file's only content if key is empty. The zero counter stands for a file that
// this kernel lacks, and reads as 0.
type counter struct {
	fd  int
	key string
}

func (c counter) read() int64 {
	if c.fd == 0 {
		return 0
	}
	var buffer [512]byte
	n, _ := unix.Pread(c.fd, buffer[:], 0)
	for line := range bytes.Lines(buffer[:max(n, 0)]) {
		if rest, found := bytes.CutPrefix(line, []byte(c.key)); found {
			value, _ := strconv.ParseInt(string(bytes.TrimSpace(rest)), 10, 64)
			return value
		}
	}
	return 0
}

// create makes the group's folder in each hierarchy and opens its control files.
func (g *Group) create(memoryLimit int64) error {
	t := g.tree
	for _, parent := range t.Dirs() {
		if err := os.MkdirAll(filepath.Join(parent, g.name), 0o755); err != nil {
			return err
		}
	}
	var errs []error
	open := func(parent, name string, mode int) int {
		path := filepath.Join(parent, g.name, name)
		fd, err := unix.Open(path, mode|unix.O_CLOEXEC, 0)
		if err != nil {
			if name != "memory.peak" { // Kernels before 5.19 lack this file.
				errs = append(errs, &fs.PathError{Op: "open", Path: path, Err: err})
			}
			return 0
		}
		g.fds = append(g.fds, fd)
		return fd
	}
	openCounter := func(parent, name, key string) counter {
		return counter{fd: open(parent, name, unix.O_RDONLY), key: key}
	}

	for parent, home := range t.legacy {
		g.moves = append(g.moves, move{in: open(parent, "tasks", unix.O_WRONLY), out: int(home.Fd())})
	}
	if t.unified != "" {
		g.dir = open(t.unified, "", unix.O_DIRECTORY)
		g.populated = openCounter(t.unified, "cgroup.events", "populated ")
		g.cpu = openCounter(t.unified, "cpu.stat", "usage_usec ")
		g.cpuUnit = time.Microsecond
	} else if t.cpuacct != "" {
		g.cpu = openCounter(t.cpuacct, "cpuacct.usage", "")
		g.cpuUnit = time.Nanosecond
	}
	switch t.memory {
	case "": // Memory is not counted.
	case t.unified:
		g.peak = openCounter(t.memory, "memory.peak", "")
		g.oomKills = openCounter(t.memory, "memory.events", "oom_kill ")
	default:
		g.peak = openCounter(t.memory, "memory.max_usage_in_bytes", "")
		g.oomKills = openCounter(t.memory, "memory.oom_control", "oom_kill ")
	}
	if memoryLimit > 0 {
		errs = append(errs, g.limitMemory(memoryLimit))
	}
	return errors.Join(errs...)
}

func (g *Group) limitMemory(limit int64) error {
	if !g.tree.CountsMemory() {
		return errors.New("no memory controller")
	}
	g.limited = true
	dir := filepath.Join(g.tree.memory, g.name)
	value := strconv.FormatInt(limit, 10)
	if g.tree.memory == g.tree.unified {
		if err := set(dir, "memory.max", value); err != nil {
			return err
		}
		return limitSwap(dir, "memory.swap.max", "0")
	}
	if err := set(dir, "memory.limit_in_bytes", value); err != nil {
		return err
	}
	return limitSwap(dir, "memory.memsw.limit_in_bytes", value) // v1 limits memory and swap together.
}

// limitSwap keeps a task at its memory limit from swapping instead of being killed.
// A kernel that does not count swap lacks the file, which is no error.
func limitSwap(dir, name, value string) error {
	err := set(dir, name, value)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Fork calls fork so that the process which it starts with attr begins its life in the group.
//
// On v1 the calling thread enters the group for the time of the call, so the goroutine must be
// locked to its thread. That should not be the main thread, because the kernel charges all of
// the agent's memory to the main thread's cgroup.
func (g *Group) Fork(attr *syscall.SysProcAttr, fork func() error) error {
	attr.UseCgroupFD = g.tree.unified != ""
	attr.CgroupFD = g.dir
	thisThread := []byte("0")
	defer func() {
		for _, m := range g.moves {
			_, _ = unix.Write(m.out, thisThread) // Returning to the agent's own cgroup cannot fail.
		}
	}()
	for _, m := range g.moves {
		if _, err := unix.Write(m.in, thisThread); err != nil {
			return os.NewSyscallError("enter the cgroup "+g.name, err)
		}
	}
	return fork()
}

// Members lists the group's processes.
func (g *Group) Members() []int {
	if g.tree.unified != "" && g.populated.read() == 0 {
		return nil
	}
	return Members(filepath.Join(g.tree.Dirs()[0], g.name))
}

// Kill sends SIGKILL to all members in one step, so that none can escape by forking.
// That takes v2 and Linux 5.14. Elsewhere it does nothing.
func (g *Group) Kill() {
	if g.tree.unified != "" {
		_ = set(filepath.Join(g.tree.unified, g.name), "cgroup.kill", "1")
	}
}

// CPUTime returns the CPU time that the task has used, or 0 if it is not counted.
func (g *Group) CPUTime() time.Duration {
	return time.Duration(g.cpu.read())*g.cpuUnit - g.cpuBefore
}

// PeakMemory returns the most bytes that were charged at once, or 0 if memory is not counted.
func (g *Group) PeakMemory() int64 { return g.peak.read() }

// OOMKills returns how many members the kernel has killed for lack of memory.
func (g *Group) OOMKills() int64 { return g.oomKills.read() }

// Release ends the task's use of the group. The group may be reused if the task ended
// cleanly, which means that none of its processes had to be signalled.
func (g *Group) Release(endedCleanly bool) {
	g.cpuBefore += g.CPUTime()
	g.tree.put(g, endedCleanly && g.looksUnused())
}

// looksUnused reports whether the group has no limit or count that would mislead its next task.
func (g *Group) looksUnused() bool {
	return !g.limited && g.PeakMemory() < reusablePeak && g.OOMKills() == 0
}

func (g *Group) remove() {
	for _, fd := range g.fds {
		_ = unix.Close(fd)
	}
	for _, parent := range g.tree.Dirs() {
		Remove(filepath.Join(parent, g.name))
	}
}
