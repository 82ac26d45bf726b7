package sampler

import (
	"bytes"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

// minShared is the least memory that processes could share for it to be worth finding out whether they do.
const minShared = 1 << 20

// resident is the memory of one process, in bytes.
type resident struct {
	own       int64 // anonymous, shared or swapped out
	files     int64 // mapped
	highWater int64 // of its own pages and its files together
}

// residentSet measures the memory of a tree of processes that has no cgroup to itself.
type residentSet struct {
	last map[int]resident // by process id; files is the most that each has had
	held int64
	// largest has the most that any process has had of each kind.
	largest resident

	proportional int64     // what all held when shared pages were last counted once
	recount      time.Time // when they may be counted again
}

// read measures some processes. Counting shared pages is slow, so it gets only one part in rest of the time.
func (r *residentSet) read(pids []int, rest int) cgroup.Memory {
	processes := make(map[int]resident, len(pids))
	for _, pid := range pids {
		processes[pid] = readResident(pid)
	}
	return r.advance(processes, func() int64 {
		if began := time.Now(); began.After(r.recount) {
			r.proportional = readProportional(processes)
			r.recount = time.Now().Add(time.Since(began) * time.Duration(rest))
		}
		return r.proportional
	})
}

// advance takes a reading of each process. proportional gives their total with each shared page counted once.
func (r *residentSet) advance(processes map[int]resident, proportional func() int64) cgroup.Memory {
	var total, largest int64
	for _, p := range processes {
		total += p.own
		largest = max(largest, p.own)
	}
	held := total
	if total-largest > minShared {
		held = max(largest, min(total, proportional()))
	}
	memory := cgroup.Memory{Held: held, Floor: min(r.held, held), Peak: held}
	for pid, p := range processes {
		last := r.last[pid]
		p.files = max(p.files, last.files)
		if p.highWater > last.highWater {
			ofOthers := max(0, min(r.held-last.own, held-p.own))
			memory.Peak = max(memory.Peak, ofOthers+p.highWater-p.files)
		}
		processes[pid] = p
		r.largest.files = max(r.largest.files, p.files)
		r.largest.highWater = max(r.largest.highWater, p.highWater)
	}
	r.last = processes
	r.held = held
	return memory
}

// missedSpike takes the kernel's high-water mark for the largest process that has ended. It returns
// what that process held then, or 0 if the readings have covered it.
func (r *residentSet) missedSpike(highWater int64) int64 {
	if highWater <= r.largest.highWater {
		return 0
	}
	return highWater - r.largest.files
}

func readResident(pid int) resident {
	var buffer [4096]byte
	status := readFile(pid, "/status", buffer[:])
	return resident{
		own:       bytesIn(status, "\nRssAnon:", "\nRssShmem:", "\nVmSwap:"),
		files:     bytesIn(status, "\nRssFile:"),
		highWater: bytesIn(status, "\nVmHWM:"),
	}
}

// readProportional adds up each process's share of its pages. One that the kernel does not show counts in full.
func readProportional(processes map[int]resident) (total int64) {
	var buffer [4096]byte
	for pid, p := range processes {
		rollup := readFile(pid, "/smaps_rollup", buffer[:])
		if bytes.Contains(rollup, []byte("\nPss_Anon:")) {
			total += bytesIn(rollup, "\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:")
		} else if exists(pid) {
			total += p.own
		}
	}
	return total
}

// bytesIn adds up the amounts in kB that follow some keys.
func bytesIn(text []byte, keys ...string) (sum int64) {
	for _, key := range keys {
		_, rest, _ := bytes.Cut(text, []byte(key))
		sum += digits(bytes.TrimLeft(rest, " \t")) << 10
	}
	return sum
}
