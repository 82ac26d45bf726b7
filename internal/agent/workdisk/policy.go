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
	resource resource
	free     int64
	// With less than reserve the disk is low, and with less than floor it is full.
	reserve, floor int64
}

// gaugeOf sets the reserve at 5% of the disk and the floor at a tenth of that, within bounds that
// suit both the smallest and the largest disks. A disk that does not count a resource gets neither.
func gaugeOf(disk diskspace.Disk, r resource) gauge {
	g := gauge{resource: r, free: freeOf(disk)[r]}
	if r == bytes {
		g.reserve = min(clamp(disk.Total/20, 4<<20, 5<<30), disk.Total/4)
		g.floor = min(clamp(g.reserve/10, 1<<20, 256<<20), g.reserve)
	} else {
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
	growth       float64 // for each second since the walk before
	lost         int64   // how much less is free now than at the best moment since the task began
}

// horizon is how soon a growing task must be about to fill a low disk to be evicted.
const horizon = time.Minute

// chooseVictim returns the task to evict from a disk that is low, or nil. holders are in the
// order in which they began, and total is what they hold together.
func chooseVictim(g gauge, holders []holder, total int64) *holder {
	var largest, largestRunaway, latestFiller *holder
	for i := range holders {
		h := &holders[i]
		if largest == nil || h.held > largest.held {
			largest = h
		}
		if h.held < g.reserve { // Evicting it would not end the shortage.
			continue
		}
		isRunaway := h.growth > 0 && h.growth*horizon.Seconds() >= float64(g.free)
		if isRunaway && (largestRunaway == nil || h.held > largestRunaway.held) {
			largestRunaway = h
		}
		if 2*h.held >= h.lost {
			latestFiller = h
		}
	}
	switch {
	case largestRunaway != nil:
		return largestRunaway
	case !g.isFull() || largest == nil:
		return nil
	case latestFiller != nil: // It took most of the room that those before it had left.
		return latestFiller
	}
	// No single task is to blame. If the tasks together are not either, something else has filled the disk.
	tasksFilledIt := 2*total >= largest.lost
	if tasksFilledIt && largest.held >= 2*g.floor {
		return largest
	}
	return nil
}
