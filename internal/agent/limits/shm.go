package limits

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// Files in a job's /dev/shm outlive the task that wrote them, and are then in no task's cgroup.

// Sandboxes are the holders of jobs' own /dev/shm.
type Sandboxes interface {
	// ShmDirs leads to each of them.
	ShmDirs() []string
	// DiscardIdleIf begins to remove those that no task uses and that shouldGo accepts.
	DiscardIdleIf(shouldGo func(shmDir string) bool)
}

const (
	// bytesPerInode is about what the kernel needs for an empty file in a tmpfs.
	bytesPerInode = 1 << 10
	// worthDiscarding is the least in its /dev/shm for which a job loses its idle sandbox.
	worthDiscarding = mib
)

// shmWatch is what a Guard remembers of jobs' /dev/shm.
type shmWatch struct {
	measure func(dir string) (diskspace.Disk, bool)

	inodes         int64
	nextInodeCount time.Time

	discarded   int64 // the bytes of the idle sandboxes that were discarded during this shortage
	discardedAt time.Time
}

// bytesIn returns the memory that a /dev/shm takes, or 0 if there is none.
func (w *shmWatch) bytesIn(dir string) int64 {
	shm, _ := w.measure(dir)
	return shm.Total - shm.Free + (shm.Inodes-shm.FreeInodes)*bytesPerInode
}

// inodeBytes returns what the inodes in all of them take. Counting gets at most a fiftieth of the time.
func (g *Guard) inodeBytes(now time.Time) int64 {
	if !now.Before(g.nextInodeCount) {
		began := time.Now()
		g.inodes = 0
		for _, dir := range g.sandboxes.ShmDirs() {
			shm, _ := g.measure(dir)
			g.inodes += shm.Inodes - shm.FreeInodes
		}
		g.nextInodeCount = now.Add(50 * time.Since(began))
	}
	return g.inodes * bytesPerInode
}

// discardIdle discards the idle sandboxes that hold memory. It returns how many bytes are about to come back.
func (g *Guard) discardIdle(now time.Time) int64 {
	if now.Sub(g.discardedAt) >= victimTimeout {
		g.discarded = 0
	}
	g.sandboxes.DiscardIdleIf(func(dir string) bool {
		bytes := g.bytesIn(dir)
		if bytes < worthDiscarding {
			return false
		}
		g.discarded += bytes
		g.discardedAt = now
		return true
	})
	return g.discarded
}

// holder is a task's use, with its part of what ended tasks have left in its job's /dev/shm.
type holder struct {
	cgroup.MemoryUse
	shmBytes     int64 // all that the /dev/shm holds
	writtenToShm int64 // the part of Used that it has written there itself
	leftInShm    int64 // the part of Used that ended tasks have written there
}

// isMostlyInShm reports whether killing the task alone would leave most of its memory in use.
func (h holder) isMostlyInShm() bool { return 2*(h.writtenToShm+h.leftInShm) >= h.Used }

// withShm counts each job's /dev/shm against its tasks.
func (w *shmWatch) withShm(uses []cgroup.MemoryUse) []holder {
	byShm := map[string][]holder{}
	for _, use := range uses {
		byShm[use.ShmDir] = append(byShm[use.ShmDir], holder{MemoryUse: use})
	}
	var all []holder
	for dir, job := range byShm {
		if dir != "" {
			shareShm(job, w.bytesIn(dir))
		}
		all = append(all, job...)
	}
	return all
}

// shareShm adds to a job's tasks those bytes of their /dev/shm that none of their cgroups counts. These first
// fill what the tasks have left of their requests, and one task gets the rest. So they put a task over its
// request only if the job is over all of its requests together.
func shareShm(job []holder, shmBytes int64) {
	var counted int64
	for _, h := range job {
		counted += h.InTmpfs
	}
	left := max(shmBytes-counted, 0)
	slices.SortFunc(job, byExcess)
	for i := range job {
		h := &job[i]
		h.shmBytes = shmBytes
		ofOthers := counted - h.InTmpfs
		h.writtenToShm = min(h.InTmpfs, max(shmBytes-ofOthers, 0))
		h.leftInShm = min(left, max(h.Request-h.Used, 0))
		if i == len(job)-1 {
			h.leftInShm = left
		}
		h.Used += h.leftInShm
		left -= h.leftInShm
	}
}
