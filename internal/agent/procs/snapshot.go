package procs

import (
	"slices"
	"sync"
	"sync/atomic"
)

// snapshot is a table in which one task's processes can be found without visiting all others.
// It serves nodes without cgroups. It leaves out the leaders, which their Groups know.
type snapshot struct {
	table     table
	byGroup   map[mark][]int
	bySession map[int][]int
	byParent  map[int][]int
}

// takeSnapshot scans the processes from firstPID on, or all of them if that is 0.
func takeSnapshot(firstPID int) *snapshot {
	s := &snapshot{table: scan(firstPID, isLeader), byGroup: map[mark][]int{}, bySession: map[int][]int{}, byParent: map[int][]int{}}
	for pid, e := range s.table {
		s.byGroup[e.mark.group()] = append(s.byGroup[e.mark.group()], pid)
		s.bySession[e.session] = append(s.bySession[e.session], pid)
		s.byParent[e.parent] = append(s.byParent[e.parent], pid)
	}
	return s
}

// fullScans lets callers share the scans of the whole machine.
var fullScans struct {
	begun atomic.Int64 // counts them

	mu     sync.Mutex // held during each
	latest *snapshot
}

// sharedSnapshot returns a scan of all processes that began after the call did. When thousands of
// tasks end or pause at once, all that have waited for one scan share the next.
func sharedSnapshot() *snapshot {
	before := fullScans.begun.Load()
	fullScans.mu.Lock()
	defer fullScans.mu.Unlock()
	if fullScans.begun.Load() == before {
		fullScans.begun.Add(1)
		fullScans.latest = takeSnapshot(0)
	}
	return fullScans.latest
}

// members returns the processes of a group and all of their descendants, given its living leaders.
func (s *snapshot) members(g *Group, livingLeaders []int) []int {
	found := slices.Concat(livingLeaders, s.byGroup[g.mark])
	for _, p := range g.processes {
		for _, pid := range s.bySession[p.pid] {
			if p.owns(s.table[pid]) {
				found = append(found, pid)
			}
		}
	}
	seen := map[int]bool{}
	var members []int
	for i := 0; i < len(found); i++ {
		pid := found[i]
		if !seen[pid] {
			seen[pid] = true
			members = append(members, pid)
			found = append(found, s.byParent[pid]...)
		}
	}
	return members
}
