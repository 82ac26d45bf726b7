package sampler

import (
	"maps"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/candor-batch/candor/internal/agent/procs"
)

// processIndex knows which Watch each process on the machine belongs to. It works that out once,
// when it first sees the process: from its mark, which even a daemon keeps, or else from its
// parent, as it must in a container.
type processIndex struct {
	owners map[int]*Watch // by process id; nil for a process that belongs to no Watch
	marks  map[uint64]*Watch
}

func newProcessIndex() processIndex {
	return processIndex{owners: map[int]*Watch{}, marks: map[uint64]*Watch{}}
}

func (x *processIndex) forget(w *Watch) {
	if w.indexed && x.marks[w.Mark] == w {
		delete(x.marks, w.Mark)
	}
}

// refresh brings each watch's list of processes up to date.
func (x *processIndex) refresh(watches map[*Watch]struct{}) {
	firstNewPID := math.MaxInt
	for w := range watches {
		w.pids = w.pids[:0]
		if !w.indexed && w.PID != 0 {
			x.add(w)
			firstNewPID = min(firstNewPID, w.PID)
		}
	}
	living := listProcesses()
	maps.DeleteFunc(x.owners, func(pid int, owner *Watch) bool {
		_, lives := slices.BinarySearch(living, pid)
		// A new watch's first processes may have been seen before the watch was, and recorded as nobody's.
		mayHaveOwner := owner == nil && pid > firstNewPID
		return !lives || mayHaveOwner
	})
	for _, pid := range living {
		if w := x.ownerOf(pid); w != nil {
			if _, watched := watches[w]; watched {
				w.pids = append(w.pids, pid)
			}
		}
	}
}

func (x *processIndex) add(w *Watch) {
	w.indexed = true
	x.owners[w.PID] = w
	if w.Mark != 0 {
		x.marks[w.Mark] = w
	}
}

func (x *processIndex) ownerOf(pid int) *Watch {
	owner, seen := x.owners[pid]
	if seen {
		return owner
	}
	x.owners[pid] = nil // This ends the recursion if reused ids make the parents form a cycle.
	owner = x.marks[procs.MarkOf(pid)]
	if owner == nil {
		if parent := parentOf(pid); parent > 1 {
			owner = x.ownerOf(parent)
		}
	}
	x.owners[pid] = owner
	return owner
}

// listProcesses returns the ids of all processes, in ascending order.
func listProcesses() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // After an error, the names read so far are still valid.
	for _, name := range names {
		if name[0] <= '9' { // All other entries of /proc start with a letter.
			pid, _ := strconv.Atoi(name)
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}
