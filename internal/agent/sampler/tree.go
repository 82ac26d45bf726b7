package sampler

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// minRateWindow is the least time over which the use of CPU is averaged. The kernel's counts lag
// by up to 20 ms, which in a shorter time would look like a spike.
const minRateWindow = 90 * time.Millisecond

// tree works out what a step's processes have used between two samples. It follows each process
// by itself, because a sum over all of them jumps whenever one is missed, found late or reaped.
type tree struct {
	listed, sampled time.Time       // when the processes of the last sample were listed, and when all had been read
	known           map[int]process // by id, as they were last read
	// credit is what processes that have ended were seen to use. It shows again in their parents' counters.
	credit counters
	total  counters
	recent []interval // those that make up minRateWindow
}

// interval is the time between two samples, with the cores that were busy in it.
type interval struct {
	length time.Duration
	cores  float64
}

// read reads processes from the oldest to the youngest. If a child came first, it could be
// reaped before its parent is read, and would count twice.
func (t *tree) read(pids []int) []process {
	startTick := func(pid int) int64 {
		if p, isKnown := t.known[pid]; isKnown {
			return p.startTick
		}
		return math.MaxInt64
	}
	slices.SortStableFunc(pids, func(a, b int) int { return cmp.Compare(startTick(a), startTick(b)) })
	boot := bootTime()
	processes := make([]process, 0, len(pids))
	for _, pid := range pids {
		if p, found := readProcess(pid, boot); found {
			processes = append(processes, p)
		}
	}
	return processes
}

// advance takes the readings of a sample. It returns what has been used since the last one, and how many cores were busy.
func (t *tree) advance(processes []process, listed, now time.Time, exists func(pid int) bool) (used counters, cores float64) {
	earlier := t.known
	t.known = make(map[int]process, len(processes))
	var ofNew counters
	for _, p := range processes {
		last, isKnown := earlier[p.pid]
		if isKnown && last.startTick == p.startTick {
			growth := p.keepCounts(last.counters)
			used.add(growth)
			cores += min(busyCores(growth[cpuOwn], last.readFrom, p.readUntil), float64(p.threads))
		} else {
			ofNew.add(p.counters)
			// It may be older than the interval, and has then had its whole life to use this.
			cores += busyCores(int64(p.counters.cpuTime()), earliest(p.started, t.sampled), p.readUntil)
		}
		t.known[p.pid] = p
	}
	t.deduct(&used, t.settleMissing(earlier, exists))
	// A child that was never seen began after the last listing.
	cores += busyCores(used[cpuOfChildren], t.listed, now)
	used.add(ofNew)

	cores = t.smooth(interval{length: now.Sub(t.sampled), cores: cores})
	t.total.add(used)
	t.listed = listed
	t.sampled = now
	return used, cores
}

// keepCounts restores those of the last counters that could not be read this time, and returns how all have grown.
func (p *process) keepCounts(last counters) (growth counters) {
	for i := range last {
		p.counters[i] = max(p.counters[i], last[i])
		growth[i] = p.counters[i] - last[i]
	}
	return growth
}

// settleMissing goes through the earlier processes that the new sample lacks. It keeps those that
// were only missed, and returns what the others have passed on to a parent in the tree.
func (t *tree) settleMissing(earlier map[int]process, exists func(pid int) bool) (passedOn counters) {
	for pid, last := range earlier {
		current, isListed := t.known[pid]
		_, hasParent := earlier[last.parent]
		switch {
		case isListed && current.startTick == last.startTick:
		case !isListed && exists(pid):
			t.known[pid] = last
		case hasParent:
			passedOn.add(last.counters)
		}
	}
	passedOn[cpuOfChildren] += passedOn[cpuOwn]
	passedOn[cpuOwn] = 0
	return passedOn
}

// deduct takes from used what has been counted before, in processes that have ended since. A parent may
// have been read just before it reaped them, so the rest is deducted from the next sample, but from no later one.
func (t *tree) deduct(used *counters, passedOn counters) {
	for i := range used {
		credit := t.credit[i] + passedOn[i]
		deducted := min(used[i], credit)
		used[i] -= deducted
		t.credit[i] = min(credit-deducted, passedOn[i])
	}
}

// smooth returns the mean of the busy cores over the latest interval, or over minRateWindow if that is longer.
func (t *tree) smooth(latest interval) float64 {
	t.recent = append(t.recent, latest)
	var length time.Duration
	var coreSeconds float64
	for i, one := range slices.Backward(t.recent) {
		length += one.length
		coreSeconds += one.cores * one.length.Seconds()
		if length >= minRateWindow {
			t.recent = t.recent[i:]
			break
		}
	}
	return coreSeconds / max(length, time.Microsecond).Seconds()
}

func busyCores(cpuNanoseconds int64, from, until time.Time) float64 {
	return float64(cpuNanoseconds) / float64(max(until.Sub(from), time.Microsecond))
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
