package procs

import (
	"os"
	"strconv"
)

// Family lists a process that another tracker has started, and its descendants. Daemons are known by its mark.
func Family(leader int, itsMark uint64) []int {
	belongs := func(e entry) bool { return e.parent == leader || itsMark != 0 && e.mark == mark(itsMark) }
	return append([]int{leader}, scan(0, nil).family(belongs)...)
}

// Select lists those of the machine's processes that match.
func Select(matches func(pid int) bool) (pids []int) {
	entries, _ := os.ReadDir("/proc") // After an error, the entries read so far are still valid.
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && matches(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}
