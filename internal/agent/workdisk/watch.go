// Package workdisk keeps one task from filling the disk that all tasks work on. It is internal to Candor.
//
// While tasks run, a Watch asks the kernel how much room is left. Only when that is short does
// it walk the tasks' folders, and evict the task that has filled the disk.
package workdisk

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/shared/diskspace"
)

const (
	// The pause between two looks is the time in which a fast disk could reach its reserve.
	minPause, maxPause = 100 * time.Millisecond, 2 * time.Second
	fastBytesPerSecond = 2 << 30

	// fullWalkInterval is how often the folders are walked while the disk stays full.
	fullWalkInterval = 5 * time.Second
	// restFactor makes walks take at most a fifth of the time.
	restFactor = 4
	// removalTimeout is how long the removal of files may put off the next eviction.
	removalTimeout = 30 * time.Second
)

// Task is a running task as a Watch sees it.
type Task struct {
	// Count adds all that the task alone holds. It may be called just after the task has ended.
	Count func(context.Context, *diskspace.Counter)
	// Processes lists the task's processes, to find the files that it writes outside its folders.
	Processes func() []int
	// SharedDir, if set, is a folder that lasts until all tasks which name it have ended.
	SharedDir string
	// Evict ends the task without waiting. detail is a clause that names the disk and what the task held.
	// withSharedDir says that all tasks with its SharedDir are evicted, so that the folder can go.
	Evict func(detail string, withSharedDir bool)
}

type entry struct {
	Task
	number   int64   // tasks that began later have higher ones
	mostFree amounts // since the task began; guarded by Watch.mu

	// These fields are Run's own. held is what the task had at countedAt.
	held      amounts
	countedAt time.Time
}

// Watch guards one disk. It is safe for concurrent use.
type Watch struct {
	dir     string
	device  uint64
	freeUp  func() (busy bool)
	measure func(dir string) (diskspace.Disk, bool)
	wake    chan struct{}

	helperPID func() int
	openFiles func(pid int) []diskspace.OpenFile

	mu    sync.Mutex
	tasks map[*entry]struct{}
	added int64

	// These fields are Run's own.
	shortage  shortage
	period    period
	victims   []*entry
	evictedAt time.Time
	restUntil time.Time // no walk begins before, unless the disk has just become full
}

// shortage is what a Watch remembers while the disk is low.
type shortage struct {
	resource   resource
	walkedAt   time.Time // zero before the first walk
	freeAtWalk int64
	fullSince  time.Time // zero unless the disk is full
}

// New returns a Watch for the disk that holds dir. When the disk is full, the Watch calls freeUp,
// which starts to remove files that no task needs, and reports whether that is still under way.
// helperPID returns the process that opens the files of buckets on behalf of tasks, or 0.
func New(dir string, freeUp func() (busy bool), helperPID func() int) (*Watch, error) {
	device, err := diskspace.Device(dir)
	if err != nil {
		return nil, err
	}
	return &Watch{
		dir:       dir,
		device:    device,
		freeUp:    freeUp,
		measure:   diskspace.Measure,
		wake:      make(chan struct{}, 1),
		helperPID: helperPID,
		openFiles: diskspace.OpenForWriting,
		tasks:     map[*entry]struct{}{},
	}, nil
}

// Device is the number of the disk's file system.
func (w *Watch) Device() uint64 { return w.device }

// Add begins to watch a task. Call remove once the task's files are gone.
func (w *Watch) Add(task Task) (remove func()) {
	disk, _ := w.measure(w.dir)
	e := &entry{Task: task, mostFree: freeOf(disk)}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.added++
	e.number = w.added
	w.tasks[e] = struct{}{}
	select {
	case w.wake <- struct{}{}:
	default:
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.tasks, e)
	}
}

// Run watches until ctx ends. It sleeps while no task runs.
func (w *Watch) Run(ctx context.Context) {
	for {
		if w.isIdle() {
			select {
			case <-w.wake:
			case <-ctx.Done():
				return
			}
		}
		select {
		case <-time.After(w.look(ctx, time.Now())):
		case <-ctx.Done():
			return
		}
	}
}

func (w *Watch) isIdle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.tasks) == 0
}

// look checks the disk once, and returns the pause until the next time.
func (w *Watch) look(ctx context.Context, now time.Time) time.Duration {
	disk, ok := w.measure(w.dir)
	if !ok {
		return maxPause
	}
	w.noteFree(freeOf(disk))
	g := scarcest(disk)
	w.notePeriod(g, freeOf(disk), now)
	if !g.isLow() {
		w.shortage = shortage{}
		seconds := min(float64(g.free-g.reserve)/fastBytesPerSecond, maxPause.Seconds())
		return max(time.Duration(seconds*float64(time.Second)), minPause)
	}
	w.noteShortage(g, now)
	if w.isWalkDue(g, now) && !w.isRoomComing(g, now) {
		w.walk(ctx, g, now)
	}
	return minPause
}

func (w *Watch) noteFree(free amounts) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for e := range w.tasks {
		for r := range free {
			e.mostFree[r] = max(e.mostFree[r], free[r])
		}
	}
}

// notePeriod begins a new period, unless the disk is still losing room as it was.
func (w *Watch) notePeriod(g gauge, free amounts, now time.Time) {
	hasGainedRoom := g.free > w.period.free[g.resource]
	countedOtherResource := w.period.beganWithWalk() && w.shortage.resource != g.resource
	if !g.isLow() || hasGainedRoom || countedOtherResource || w.period.began.IsZero() {
		w.period = newPeriod(now, free)
	}
}

func (w *Watch) noteShortage(g gauge, now time.Time) {
	s := &w.shortage
	if s.resource != g.resource {
		*s = shortage{resource: g.resource}
	}
	s.freeAtWalk = max(s.freeAtWalk, g.free)
	if !g.isFull() {
		s.fullSince = time.Time{}
	} else if s.fullSince.IsZero() {
		s.fullSince = now
	}
}

// isWalkDue keeps a disk that stays low from being walked again and again.
func (w *Watch) isWalkDue(g gauge, now time.Time) bool {
	s := &w.shortage
	switch {
	case g.isFull() && s.walkedAt.Before(s.fullSince):
		return true
	case now.Before(w.restUntil):
		return false
	case g.isFull():
		return now.Sub(s.walkedAt) >= fullWalkInterval
	}
	hasShrunk := g.free <= s.freeAtWalk-s.freeAtWalk/8
	return s.walkedAt.IsZero() || hasShrunk
}

// isRoomComing reports whether files are being removed, which may make an eviction needless.
func (w *Watch) isRoomComing(g gauge, now time.Time) bool {
	justEvicted := now.Sub(w.evictedAt) < removalTimeout
	if justEvicted && slices.ContainsFunc(w.victims, w.has) {
		return true
	}
	w.victims = nil
	if !g.isFull() {
		return false
	}
	isBusy := w.freeUp()
	return isBusy && (justEvicted || now.Sub(w.shortage.fullSince) < removalTimeout)
}

func (w *Watch) has(e *entry) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, found := w.tasks[e]
	return found
}
