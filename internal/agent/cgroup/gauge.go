package cgroup

import (
	"cmp"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// gaugeNoise is the amount below which the kernel's totals say little, because it charges ahead for each CPU.
	gaugeNoise = 4 << 20
	// gaugeDelay is how long a small cgroup goes unread, which spares the shortest tasks the cost.
	gaugeDelay = 50 * time.Millisecond
	// maxReadingAge is how long a reading stands for a cgroup whose totals have not moved.
	maxReadingAge = 2 * time.Second
)

var pageSize = int64(os.Getpagesize())

// Memory is what a part of a task has held between two readings, in bytes. The cache of files does not count.
type Memory struct {
	Held  int64 // at the later reading
	Floor int64 // at both readings
	Peak  int64 // at some moment
}

// Gauge measures the memory of one cgroup as the guard does, and also finds the spikes between two readings.
// It is safe for concurrent use.
type Gauge struct {
	memory          controller
	mayHaveChildren bool

	mu        sync.Mutex
	highWater *controlFile
	// On v2, a mark that has been lowered shows only through the descriptor that lowered it.
	rewound      *controlFile
	cannotRewind bool
	charged      int64 // the highest mark that has been read
	begun        time.Time
	last         reading
}

// reading is the state of a cgroup's memory at one time. Amounts are in bytes.
type reading struct {
	time             time.Time
	total, highWater int64 // with the cache
	held, cache      int64
	// faulted is at least all that page faults have ever added. Processes get their memory in no other way.
	faulted int64
}

// NewGauge returns a gauge for the new cgroup of one or more containers. Close must follow.
func (l Layout) NewGauge() *Gauge { return l.controller(l.Memory).newGauge() }

func (c controller) newGauge() *Gauge {
	g := &Gauge{memory: c, mayHaveChildren: true, highWater: newControlFile(c.Dir, c.peakFile(), unix.O_RDONLY)}
	g.begin(0)
	return g
}

// begin starts on a new task, in a cgroup whose earlier tasks have had this many page faults.
func (g *Gauge) begin(faults int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.begun = time.Now()
	g.last = reading{highWater: g.charged, faulted: faults * pageSize}
	if g.memory.Dir != "" && !g.memory.isV2 {
		g.last.faulted += machineHugePages.earlier()
	}
}

// Read returns what the cgroup has held since the last call. One that is gone holds nothing.
func (g *Gauge) Read(now time.Time) Memory {
	g.mu.Lock()
	defer g.mu.Unlock()
	next := reading{time: now, highWater: g.readHighWater()}
	if next.highWater < gaugeNoise && now.Sub(g.begun) < gaugeDelay {
		return Memory{}
	}
	next.total = getNumber(g.memory.Dir, g.memory.totalFile(), "")
	g.charged = max(g.charged, next.total) // v2 has no mark before Linux 5.19.
	last := g.last
	if last.standsFor(next) {
		return Memory{Held: last.held, Floor: last.held, Peak: last.held}
	}
	if !g.memory.readStat(&next) {
		return Memory{}
	}
	if g.mayHaveChildren {
		flushBelow(g.memory.Dir)
	}
	g.last = next
	switch {
	case g.readHighWater() > next.highWater:
		// A spike may have come and gone during this reading. The next one sees its mark, and needs its page faults.
		g.last.faulted = min(next.faulted, last.faulted+next.held-last.held)
	case next.highWater-next.total > gaugeNoise:
		g.rewind()
	}
	return Memory{Held: next.held, Floor: min(last.held, next.held), Peak: peakBetween(last, next)}
}

// standsFor reports whether a later reading's totals show that nothing has changed. At a limit they
// show no such thing while there is cache, since the kernel gives that to the processes.
func (r reading) standsFor(later reading) bool {
	hasSameTotals := r.total == later.total && r.highWater == later.highWater
	return hasSameTotals && r.cache < gaugeNoise && later.time.Sub(r.time) < maxReadingAge
}

// peakBetween returns the most that is known to have been held after one reading and up to the next.
func peakBetween(earlier, later reading) int64 {
	if later.highWater <= earlier.highWater {
		return later.held
	}
	spike := later.highWater - max(earlier.cache, later.cache)
	// A file that was written and removed between the readings has raised the mark too, but without page faults.
	possible := earlier.held + later.faulted - earlier.faulted
	return max(later.held, min(spike, possible))
}

// readStat fills in the parts of a reading that come from memory.stat, and reports whether the cgroup is still there.
func (c controller) readStat(r *reading) bool {
	stat := get(c.Dir, "memory.stat")
	var swapped int64
	if c.isV2 {
		swapped = getNumber(c.Dir, "memory.swap.current", "")
		r.cache = sumIn(stat, "file ", "slab_reclaimable ") - numberIn(stat, "shmem ")
		r.faulted = numberIn(stat, "pgfault ")*pageSize + numberIn(stat, "thp_fault_alloc ")*hugePageSize()
	} else {
		swapped = numberIn(stat, "total_swap ")
		r.cache = numberIn(stat, "total_cache ") - numberIn(stat, "total_shmem ") + getNumber(c.Dir, "memory.kmem.usage_in_bytes", "")
		r.faulted = numberIn(stat, "total_pgfault ")*pageSize + machineHugePages.current()
	}
	held, _ := c.usedIn(stat)
	r.held = min(held, r.total+swapped) // The file may lag behind the total, which never does.
	return len(stat) > 0
}

// flushBelow has the kernel add up the counts of all cgroups below a folder. One that is due for
// that no longer tells its parent of changes, whose memory.stat then stands still for seconds.
func flushBelow(dir string) {
	for _, child := range Children(dir) {
		get(child, "memory.stat")
		flushBelow(child)
	}
}

// readHighWater returns the high-water mark since it was last lowered. The caller holds g.mu.
func (g *Gauge) readHighWater() int64 {
	mark := cmp.Or(g.rewound, g.highWater).number("")
	g.charged = max(g.charged, mark)
	return mark
}

// rewind lowers the high-water mark to the present total, or else it would hide any lower spike.
// v2 allows that from Linux 6.12. The caller holds g.mu.
func (g *Gauge) rewind() {
	if g.cannotRewind {
		return
	}
	file := cmp.Or(g.rewound, newControlFile(g.memory.Dir, g.memory.peakFile(), unix.O_RDWR))
	if g.memory.isV2 && g.rewound == nil {
		select {
		case rewoundFiles() <- struct{}{}:
		default:
			return
		}
		file.keepOpen()
		g.rewound = file
	}
	if file.write("0") != nil {
		g.stopRewinding()
		return
	}
	g.last.highWater = g.last.total
}

// rewoundFiles has an element for each file that a gauge keeps open. They take at most 1% of the allowed descriptors.
var rewoundFiles = sync.OnceValue(func() chan struct{} {
	var files unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // It fails only for a bad pointer.
	return make(chan struct{}, min(files.Cur/100, 1<<20))
})

// stopRewinding closes the gauge's own file. The caller holds g.mu.
func (g *Gauge) stopRewinding() {
	if g.rewound != nil {
		g.rewound.close()
		<-rewoundFiles()
	}
	g.rewound = nil
	g.cannotRewind = true
}

// Charged returns the most bytes that were charged at once, with the cache of files, or 0 if that is not known.
func (g *Gauge) Charged() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.readHighWater()
	return g.charged
}

// Close releases the gauge's file. It may still be read.
func (g *Gauge) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopRewinding()
}
