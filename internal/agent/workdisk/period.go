package workdisk

import (
	"time"

	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// period is the time in which the disk has lost the last of its room. What a
// task holds says nothing of who is filling the disk, but what it took in this time does.
type period struct {
	began time.Time
	free  amounts // when it began

	// ownAtStart and sharedAtStart are nil unless the period began with a walk.
	ownAtStart    map[*entry]int64
	sharedAtStart map[string]int64

	outsideFiles  map[uint64]outsideFile // as the last walk saw them
	outsideGrowth map[*entry]int64
}

func newPeriod(now time.Time, free amounts) period {
	return period{began: now, free: free, outsideGrowth: map[*entry]int64{}}
}

func (p *period) beganWithWalk() bool { return p.ownAtStart != nil }

// taken returns how much some files have grown in the period. Without
// a count from its start, each file that has changed counts in full.
func (p *period) taken(counter *diskspace.Counter, r resource, atStart int64) int64 {
	if !p.beganWithWalk() {
		return amountsOf(counter.Recent)[r]
	}
	return max(0, amountsOf(counter.Usage)[r]-atStart)
}

// restartFrom begins a period in which growth is measured from the counts of a walk.
func (p *period) restartFrom(holders []holder, now time.Time, free amounts) {
	files := p.outsideFiles
	*p = newPeriod(now, free)
	p.outsideFiles = files
	p.ownAtStart = map[*entry]int64{}
	p.sharedAtStart = map[string]int64{}
	for _, h := range holders {
		p.ownAtStart[h.task] = h.held - h.shared
		p.sharedAtStart[h.task.SharedDir] = h.shared
	}
}
