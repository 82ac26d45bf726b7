package procs

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// entry is what /proc says of a living process.
type entry struct {
	parent, session int
	mark            mark
}

// table is some of the machine's processes, by id.
type table map[int]entry

var procFS = sync.OnceValues(procfs.NewDefaultFS)

// add looks a process up. It leaves out the dead, and those that cannot be a
// task's: a task has a session of its own, and can never return to the agent's.
func (t table) add(pid, ownSession int) {
	if session, err := unix.Getsid(pid); err != nil || session == 0 || session == ownSession {
		return
	}
	// A process whose main thread alone has ended shows as a zombie too.
	if stat, err := statOf(pid); err == nil && (stat.State != "Z" || stat.NumThreads > 1) {
		t[pid] = entry{parent: stat.PPID, session: stat.Session, mark: markOf(pid)}
	}
}

func statOf(pid int) (procfs.ProcStat, error) {
	fs, err := procFS()
	if err != nil {
		return procfs.ProcStat{}, err
	}
	process, err := fs.Proc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

func ownSession() int {
	session, _ := unix.Getsid(0)
	return session
}

func lookUp(pids []int) table {
	t, session := table{}, ownSession()
	for _, pid := range pids {
		t.add(pid, session)
	}
	return t
}

// maxIDSpan is how many process ids are cheaper to try than /proc is to list.
const maxIDSpan = 256

// scan finds the processes that skip does not rule out. Given the id of a
// process so young that ids cannot have gone full circle since, it tries only
// the ids from there on, so a short task costs a few system calls.
func scan(youngest int, skip func(pid int) bool) table {
	t, session := table{}, ownSession()
	try := func(pid int) {
		if skip == nil || !skip(pid) {
			t.add(pid, session)
		}
	}
	next, last := youngest, lastPID()
	if youngest == 0 || last < youngest || last-youngest > maxIDSpan {
		entries, _ := os.ReadDir("/proc")
		for _, e := range entries {
			if pid, err := strconv.Atoi(e.Name()); err == nil {
				try(pid)
			}
		}
		next, last = last+1, lastPID()
	}
	// A daemon may fork and exit behind the scan's back, so follow the new ids
	// for a few rounds.
	for round := 0; round < 8 && next <= last && last-next <= maxIDSpan; round++ {
		for ; next <= last; next++ {
			try(next)
		}
		last = lastPID()
	}
	return t
}

var loadAverage = sync.OnceValues(func() (int, error) {
	return unix.Open("/proc/loadavg", unix.O_RDONLY|unix.O_CLOEXEC, 0)
})

// lastPID is the id that the kernel gave out last, or 0.
func lastPID() int {
	fd, err := loadAverage()
	if err != nil {
		return 0
	}
	var buffer [128]byte
	n, _ := unix.Pread(fd, buffer[:], 0)
	text := bytes.TrimSpace(buffer[:max(n, 0)])
	pid, _ := strconv.Atoi(string(text[bytes.LastIndexByte(text, ' ')+1:]))
	return pid
}

// family is the processes that match, with their descendants.
func (t table) family(match func(pid int, e entry) bool) []int {
	var found []int
	children := map[int][]int{}
	for pid, e := range t {
		if match(pid, e) {
			found = append(found, pid)
		} else {
			children[e.parent] = append(children[e.parent], pid)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	slices.Sort(found)
	return found
}
