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

// table holds some of the machine's processes, by id.
type table map[int]entry

var procFS = sync.OnceValues(procfs.NewDefaultFS)

// add looks a process up and adds it, unless it is dead or cannot belong to a task. A task
// starts in a session of its own, and can never return to the supervisor's session.
func (t table) add(pid, ownSession int) {
	session, err := unix.Getsid(pid)
	if err != nil || session == 0 || session == ownSession {
		return
	}
	stat, err := statOf(pid)
	if err != nil {
		return
	}
	// A living process whose main thread has ended shows as a zombie too, but has further threads.
	if stat.State == "Z" && stat.NumThreads <= 1 {
		return
	}
	t[pid] = entry{parent: stat.PPID, session: stat.Session, mark: markOf(pid)}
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
	t := table{}
	session := ownSession()
	for _, pid := range pids {
		t.add(pid, session)
	}
	return t
}

const (
	// maxIDSpan is the most process ids for which trying each one is cheaper than listing /proc.
	maxIDSpan = 256
	// maxScanRounds bounds how long a scan follows processes that keep forking.
	maxScanRounds = 8
)

// scan finds the machine's processes, except those for which skip is true.
//
// If firstPID is not 0, scan may try only the ids from there on, so that a short task costs a few
// system calls. The caller must know that the kernel's ids cannot have wrapped around since firstPID.
func scan(firstPID int, skip func(pid int) bool) table {
	t := table{}
	session := ownSession()
	try := func(pid int) {
		if skip == nil || !skip(pid) {
			t.add(pid, session)
		}
	}
	next := firstPID
	last := lastPID()
	if firstPID == 0 || !isShortRange(firstPID, last) {
		entries, _ := os.ReadDir("/proc")
		for _, e := range entries {
			if pid, err := strconv.Atoi(e.Name()); err == nil {
				try(pid)
			}
		}
		next = last + 1
		last = lastPID()
	}
	// A daemon may fork and exit while the scan runs, so each round also tries the ids
	// that were given out during the one before.
	for round := 0; round < maxScanRounds && isShortRange(next, last); round++ {
		for ; next <= last; next++ {
			try(next)
		}
		last = lastPID()
	}
	return t
}

// isShortRange reports whether there are any ids from first to last, and few enough to try each.
func isShortRange(first, last int) bool { return first <= last && last-first <= maxIDSpan }

var loadAverage = sync.OnceValues(func() (int, error) {
	return unix.Open("/proc/loadavg", unix.O_RDONLY|unix.O_CLOEXEC, 0)
})

// lastPID returns the process id that the kernel gave out last, or 0. It is the last field of /proc/loadavg.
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

// family returns the processes that match and all of their descendants, in ascending order.
func (t table) family(match func(entry) bool) []int {
	var found []int
	children := map[int][]int{}
	for pid, e := range t {
		if match(e) {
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
