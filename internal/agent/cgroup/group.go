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

// reusablePeak is the peak below which a cgroup serves another task, which saves
// the smallest tasks a quarter of a millisecond. Most kernels cannot reset a
// peak, so one below this may be an earlier task's.
const reusablePeak = 4 << 20

// Group is the cgroup of one task. It keeps open the files that every task
// needs.
type Group struct {
	tree *Tree
	name string
	fds  []int

	dir       int    // v2: what a process is cloned into
	moves     []move // v1
	populated counter
	cpu       counter
	cpuUnit   time.Duration
	cpuBefore time.Duration // of earlier tasks
	peak      counter
	oomKills  counter
	limited   bool
}

// move is the tasks files by which a thread enters a v1 cgroup and leaves it.
type move struct{ in, out int }

// counter is a number in a control file: the whole of it, or what follows key.
// One that this kernel lacks is the zero counter.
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
			if name != "memory.peak" { // came with Linux 5.19
				errs = append(errs, &fs.PathError{Op: "open", Path: path, Err: err})
			}
			return 0
		}
		g.fds = append(g.fds, fd)
		return fd
	}
	count := func(parent, name, key string) counter { return counter{open(parent, name, unix.O_RDONLY), key} }

	for parent, home := range t.legacy {
		g.moves = append(g.moves, move{in: open(parent, "tasks", unix.O_WRONLY), out: int(home.Fd())})
	}
	if t.unified != "" {
		g.dir = open(t.unified, "", unix.O_DIRECTORY)
		g.populated = count(t.unified, "cgroup.events", "populated ")
		g.cpu, g.cpuUnit = count(t.unified, "cpu.stat", "usage_usec "), time.Microsecond
	} else if t.cpuacct != "" {
		g.cpu, g.cpuUnit = count(t.cpuacct, "cpuacct.usage", ""), time.Nanosecond
	}
	switch t.memory {
	case "":
	case t.unified:
		g.peak, g.oomKills = count(t.memory, "memory.peak", ""), count(t.memory, "memory.events", "oom_kill ")
	default:
		g.peak, g.oomKills = count(t.memory, "memory.max_usage_in_bytes", ""), count(t.memory, "memory.oom_control", "oom_kill ")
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
	dir, value := filepath.Join(g.tree.memory, g.name), strconv.FormatInt(limit, 10)
	memoryFile, swapFile, swapValue := "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", value
	if g.tree.memory == g.tree.unified {
		memoryFile, swapFile, swapValue = "memory.max", "memory.swap.max", "0"
	}
	if err := set(dir, memoryFile, value); err != nil {
		return err
	}
	// Otherwise a task would swap rather than be killed. Not every kernel counts swap.
	if err := set(dir, swapFile, swapValue); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Fork calls fork so that the process which it starts with attr is born in the
// group. For v1 the calling thread visits the group, so it must be locked. It
// should not be the main thread, by which the kernel charges the agent's memory.
func (g *Group) Fork(attr *syscall.SysProcAttr, fork func() error) error {
	attr.UseCgroupFD, attr.CgroupFD = g.tree.unified != "", g.dir
	thisThread := []byte("0")
	defer func() {
		for _, m := range g.moves {
			_, _ = unix.Write(m.out, thisThread) // a thread can always return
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

// Kill sends SIGKILL to all members in one step, which no fork can outrun, if
// the kernel can (v2 since Linux 5.14).
func (g *Group) Kill() {
	if g.tree.unified != "" {
		_ = set(filepath.Join(g.tree.unified, g.name), "cgroup.kill", "1")
	}
}

// CPUTime is what the task has used, or 0 if it is not counted.
func (g *Group) CPUTime() time.Duration {
	return time.Duration(g.cpu.read())*g.cpuUnit - g.cpuBefore
}

// PeakMemory is the most bytes charged at once, or 0 if they are not counted.
func (g *Group) PeakMemory() int64 { return g.peak.read() }

// OOMKills is how many members the kernel has killed for memory.
func (g *Group) OOMKills() int64 { return g.oomKills.read() }

// Release ends the use of the group. One in which nothing had to be killed may
// serve another task.
func (g *Group) Release(untroubled bool) {
	g.cpuBefore += g.CPUTime()
	g.tree.put(g, untroubled && !g.limited && g.PeakMemory() < reusablePeak && g.OOMKills() == 0)
}

func (g *Group) remove() {
	for _, fd := range g.fds {
		_ = unix.Close(fd)
	}
	for _, parent := range g.tree.Dirs() {
		Remove(filepath.Join(parent, g.name))
	}
}
