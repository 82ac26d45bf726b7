package workdisk

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/docker/go-units"

	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// walk counts what each task holds, and evicts the one that is to blame, if any is.
func (w *Watch) walk(ctx context.Context, before gauge, now time.Time) {
	began := time.Now()
	holders, takenByTasks := w.count(ctx, before, now)
	w.restUntil = now.Add((1 + restFactor) * time.Since(began))
	w.shortage.walkedAt = now
	w.shortage.freeAtWalk = before.free

	// A task may have ended, or removed its files, during the walk.
	disk, ok := w.measure(w.dir)
	g := gaugeOf(disk, before.resource)
	if !ok || !g.isLow() || ctx.Err() != nil {
		return
	}
	gone := w.period.free[g.resource] - before.free
	victim := chooseVictim(g, holders, gone-takenByTasks)
	if victim == nil {
		// With little room left, what happens from now on would say too little of who has filled the disk.
		if !w.period.beganWithWalk() && 2*g.free >= g.reserve {
			w.period.restartFrom(holders, now, freeOf(disk))
		}
		return
	}
	// Nothing tells which of a job's tasks wrote to their shared folder, and it goes only with the last of them.
	withSharedDir := 2*victim.shared > victim.held+victim.outside
	for _, h := range holders {
		sharesIt := withSharedDir && h.task.SharedDir == victim.task.SharedDir
		if h.task == victim.task || sharesIt {
			h.task.Evict(w.describe(g, h), withSharedDir)
			w.victims = append(w.victims, h.task)
		}
	}
	w.evictedAt = now
	w.shortage.walkedAt = time.Time{} // If the disk is still low afterwards, another task may have to go.
}

// count returns what each task holds, oldest first, and what all have taken together in the current period.
func (w *Watch) count(ctx context.Context, g gauge, now time.Time) (holders []holder, taken int64) {
	r := g.resource
	p := &w.period
	w.mu.Lock()
	tasks := slices.SortedFunc(maps.Keys(w.tasks), func(a, b *entry) int { return cmp.Compare(a.number, b.number) })
	for _, e := range tasks {
		holders = append(holders, holder{task: e, lost: e.mostFree[r] - g.free})
	}
	w.mu.Unlock()

	var outside map[uint64]outsideFile
	if r == bytes {
		outside = w.filesBeingWritten(tasks)
	}
	newCounter := func() *diskspace.Counter {
		return &diskspace.Counter{Device: w.device, Since: p.began, Visit: func(inode uint64) { delete(outside, inode) }}
	}
	sharedDirs := map[string]*diskspace.Counter{"": {}}
	for i, e := range tasks {
		shared, isCounted := sharedDirs[e.SharedDir]
		if !isCounted {
			shared = newCounter()
			shared.AddTree(ctx, e.SharedDir)
			sharedDirs[e.SharedDir] = shared
		}
		own := newCounter()
		e.Count(ctx, own)

		takenInShared := p.taken(shared, r, p.sharedAtStart[e.SharedDir])
		h := &holders[i]
		h.shared = amountsOf(shared.Usage)[r]
		h.held = amountsOf(own.Usage)[r] + h.shared
		h.taken = p.taken(own, r, p.ownAtStart[e]) + takenInShared
		taken += h.taken
		if isCounted {
			taken -= takenInShared
		}
	}

	grownOutside, sizesOutside := p.noteOutsideFiles(outside)
	for i, e := range tasks {
		h := &holders[i]
		h.outside = sizesOutside[e]
		h.taken += p.outsideGrowth[e]
		taken += p.outsideGrowth[e]
		if !e.countedAt.IsZero() { // The first count cannot tell a task that still writes from one that has stopped.
			h.growth = float64(h.held-e.held[r]+grownOutside[e]) / now.Sub(e.countedAt).Seconds()
		}
		e.held[r] = h.held
		e.countedAt = now
	}
	return holders, taken
}

func (w *Watch) describe(g gauge, h holder) string {
	words := func(amount int64) string {
		if g.resource == inodes {
			return fmt.Sprint(amount, " files")
		}
		return units.CustomSize("%.4g %s", float64(amount), 1024, []string{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"})
	}
	text := fmt.Sprintf("the disk that holds %s had room for only %s more, and the task held %s of it", w.dir, words(g.free), words(h.held+h.outside))
	if h.shared > 0 {
		text += fmt.Sprintf(" (%s in its job's /tmp)", words(h.shared))
	}
	if h.outside > 0 {
		text += fmt.Sprintf(" (%s in files that it was writing outside its own folders, which stay)", words(h.outside))
	}
	return text
}
