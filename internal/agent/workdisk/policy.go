package workdisk

import (
	"time"

	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// resource is something that a disk can run out of.
type resource int

const (
	bytes resource = iota
	inodes
)

// amounts holds a number for each resource.
type amounts [2]int64

func amountsOf(usage diskspace.Usage) amounts {
	return amounts{bytes: usage.Bytes, inodes: usage.Inodes}
}

func freeOf(disk diskspace.Disk) amounts { return amounts{bytes: disk.Free, inodes: disk.FreeInodes} }

// gauge is how much of one resource a disk has left.
type gauge struct {
	resource   resource
	free, used int64
	// With less than reserve the disk is low, and with less than floor it is full.
	reserve, floor int64
}

// gaugeOf sets the reserve at 5% of the disk and the floor at a tenth of that, within bounds that
// suit both the smallest and the largest disks. A disk that does not count a resource gets neither.
func gaugeOf(disk diskspace.Disk, r resource) gauge {
	g := gauge{resource: r, free: freeOf(disk)[r]}
	if r == bytes {
		g.used = disk.Total - disk.Free
		g.reserve = min(clamp(disk.Total/20, 4<<20, 5<<30), disk.Total/4)
		g.floor = min(clamp(g.reserve/10, 1<<20, 256<<20), g.reserve)
	} else {
		g.used = disk.Inodes - disk.FreeInodes
		g.reserve = min(clamp(disk.Inodes/20, 64, 100_000), disk.Inodes/4)
		g.floor = min(clamp(g.reserve/10, 16, 1000), g.reserve)
	}
	return g
}

func clamp[T ~int64](value, least, most T) T { return min(max(value, least), most) }

func (g gauge) isLow() bool  { return g.free < g.reserve }
func (g gauge) isFull() bool { return g.free < g.floor }

// scarcest returns the gauge of the resource that needs attention most.
func scarcest(disk diskspace.Disk) gauge {
	ofBytes := gaugeOf(disk, bytes)
	ofInodes := gaugeOf(disk, inodes)
	inodesAreWorse := ofInodes.isFull() || !ofBytes.isLow()
	if ofInodes.isLow() && inodesAreWorse && !ofBytes.isFull() {
		return ofInodes
	}
	return ofBytes
}

// holder is what one task holds of a resource.
type holder struct {
	task *entry
	// held includes shared, the job's /tmp.
	held, shared int64
	outside      int64   // the size of the files outside its folders that it has been seen to enlarge
	taken        int64   // what it has written, anywhere, in the current period
	growth       float64 // for each second since the walk before
	lost         int64   // how much less is free now than at the best moment since the task began
}

// horizon is how soon a growing task must be about to fill a low disk to be evicted.
const horizon = time.Minute

// chooseVictim returns the task to evict from a disk that is low, or nil. unexplained is
// the room that has gone in the current period, and that no task is known to have taken.
func chooseVictim(g gauge, holders []holder, unexplained int64) *holder {
	writer := mainWriter(holders, unexplained)
	if writer != nil && writer.held+writer.outside >= g.reserve { // A smaller one may just have come last.
		isRunaway := writer.growth > 0 && writer.growth*horizon.Seconds() >= float64(g.free)
		if isRunaway || g.isFull() {
			return writer
		}
	}
	if !g.isFull() {
		return nil
	}
	victim := largestFiller(g, holders)
	if victim == nil || victim.held < 2*g.floor {
		victim = writer
	}
	if victim == nil || victim.held < 2*g.floor { // Evicting it would not make room.
		return nil
	}
	return victim
}

// mainWriter returns the task that has taken the most in the current period. It
// returns nil if something else, which may be a task's unseen writes, has taken more.
func mainWriter(holders []holder, unexplained int64) *holder {
	var writer *holder
	for i := range holders {
		if writer == nil || holders[i].taken >= writer.taken {
			writer = &holders[i]
		}
	}
	if writer == nil || writer.taken <= 0 || writer.taken < unexplained {
		return nil
	}
	return writer
}

// largestFiller returns the largest of the tasks that hold nine tenths of the room that has
// gone since they began, or nil. Such a task has filled the disk, whoever wrote last.
func largestFiller(g gauge, holders []holder) *holder {
	var filler *holder
	for i := range holders {
		h := &holders[i]
		// The job's /tmp may be older than the task, so it is compared with all that is in use.
		isFiller := 10*(h.held-h.shared) >= 9*h.lost || 10*h.held >= 9*g.used
		if isFiller && (filler == nil || h.held > filler.held) {
			filler = h
		}
	}
	return filler
}
