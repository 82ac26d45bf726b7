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
	holders, total := w.count(ctx, before, now)
	w.restUntil = now.Add((1 + restFactor) * time.Since(began))
	w.shortage.walkedAt = now
	w.shortage.freeAtWalk = before.free

	// A task may have ended, or removed its files, during the walk.
	disk, ok := w.measure(w.dir)
	g := gaugeOf(disk, before.resource)
	if !ok || !g.isLow() || ctx.Err() != nil {
		return
	}
	victim := chooseVictim(g, holders, total)
	if victim == nil {
		return
	}
	// Nothing tells which of a job's tasks wrote to their shared folder, and it goes only with the last of them.
	withSharedDir := 2*victim.shared > victim.held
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

// count returns what each task holds, oldest first, and what all hold together.
func (w *Watch) count(ctx context.Context, g gauge, now time.Time) (holders []holder, total int64) {
	r := g.resource
	w.mu.Lock()
	tasks := slices.SortedFunc(maps.Keys(w.tasks), func(a, b *entry) int { return cmp.Compare(a.number, b.number) })
	for _, e := range tasks {
		holders = append(holders, holder{task: e, lost: e.mostFree[r] - g.free})
	}
	w.mu.Unlock()

	inSharedDirs := map[string]diskspace.Usage{"": {}}
	for i, e := range tasks {
		shared, isCounted := inSharedDirs[e.SharedDir]
		if !isCounted {
			counter := diskspace.Counter{Device: w.device}
			counter.AddTree(ctx, e.SharedDir)
			shared = counter.Usage
			inSharedDirs[e.SharedDir] = shared
			total += amountsOf(shared)[r]
		}
		counter := diskspace.Counter{Device: w.device, Usage: shared}
		e.Count(ctx, &counter)
		held := amountsOf(counter.Usage)

		h := &holders[i]
		h.held = held[r]
		h.shared = amountsOf(shared)[r]
		total += h.held - h.shared
		if !e.countedAt.IsZero() { // The first count cannot tell a task that still writes from one that has stopped.
			h.growth = float64(held[r]-e.held[r]) / now.Sub(e.countedAt).Seconds()
		}
		e.held = held
		e.countedAt = now
	}
	return holders, total
}

func (w *Watch) describe(g gauge, h holder) string {
	words := func(amount int64) string {
		if g.resource == inodes {
			return fmt.Sprint(amount, " files")
		}
		return units.CustomSize("%.4g %s", float64(amount), 1024, []string{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"})
	}
	text := fmt.Sprintf("the disk that holds %s had room for only %s more, and the task held %s of it", w.dir, words(g.free), words(h.held))
	if h.shared > 0 {
		text += fmt.Sprintf(" (%s in its job's /tmp)", words(h.shared))
	}
	return text
}
