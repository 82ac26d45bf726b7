package limits

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

// ProcessPool is the cgroup of all of a node's tasks. cgroup.Tree implements it.
type ProcessPool interface {
	Processes() int64
	ProcessUses() []cgroup.ProcessUse
	RefusedForks() int64
}

// ProcessGuard kills the task with the most processes over its share when the pool is nearly full.
// Tasks' own limits add up to more than the pool, so a few of them could leave none for the others.
//
// As with the Guard, each supervisor has one, and the one that runs the victim kills it.
type ProcessGuard struct {
	*roster
	pool     ProcessPool
	mark     int64           // with more than this the pool is nearly full
	cpuMilli int64           // the node's
	chosen   map[string]bool // the groups that were chosen during this shortage; only Run uses it

	mu        sync.Mutex
	shortAt   time.Time
	refusals  int64
	refusedAt time.Time
}

const (
	// minShare keeps a task with a handful of processes from being killed for a crowd of its like.
	minShare = 16
	// minProcessInterval is the least time between two looks.
	minProcessInterval = 2 * time.Millisecond
)

// forkRate is the most processes and threads that tasks are expected to start in a millisecond.
var forkRate = int64(min(runtime.NumCPU(), 16)) * 10

// NewProcessGuard returns a ProcessGuard that does nothing until Run is called.
func NewProcessGuard(pool ProcessPool, budget Processes, nodeCPUMilli int64) *ProcessGuard {
	return &ProcessGuard{
		roster:   newRoster(),
		pool:     pool,
		mark:     budget.Pool - budget.Pool/8,
		cpuMilli: nodeCPUMilli,
		chosen:   map[string]bool{},
		refusals: pool.RefusedForks(),
	}
}

// Run guards until ctx ends. It does not poll while there is no task.
func (g *ProcessGuard) Run(ctx context.Context) {
	for g.awaitTask(ctx) {
		began := time.Now()
		spare := g.look(began)
		safeTime := time.Duration(min(spare/forkRate, maxInterval.Milliseconds())) * time.Millisecond
		// Reading thousands of cgroups is slow, so it gets at most a fifth of the time.
		rest := min(4*time.Since(began), maxInterval)
		sleep(ctx, max(safeTime, rest, minProcessInterval), nil)
		g.noteRefusals(time.Now())
	}
}

// look acts if the pool is nearly full. It returns how many more processes can start before it is.
func (g *ProcessGuard) look(now time.Time) (spare int64) {
	spare = g.mark - g.pool.Processes()
	if spare >= 0 {
		clear(g.chosen)
		return spare
	}
	g.mu.Lock()
	g.shortAt = now
	g.mu.Unlock()
	g.evictOne()
	return spare
}

// evictOne chooses a victim, unless the end of earlier ones will make enough room.
func (g *ProcessGuard) evictOne() {
	tasks := g.current()
	uses := slices.DeleteFunc(g.pool.ProcessUses(), func(use cgroup.ProcessUse) bool { return g.chosen[use.Group] })
	var used, cpuMilli int64
	for _, use := range uses {
		used += use.Used
		cpuMilli += use.CPUMilli
	}
	if used <= g.mark {
		return
	}
	share := func(use cgroup.ProcessUse) int64 {
		return max(g.mark*use.CPUMilli/max(cpuMilli, g.cpuMilli), minShare) // A node may offer more CPUs than it has.
	}
	victim := slices.MaxFunc(uses, func(a, b cgroup.ProcessUse) int {
		return cmp.Or(cmp.Compare(a.Used-share(a), b.Used-share(b)), cmp.Compare(a.Group, b.Group))
	})
	if victim.Used <= share(victim) {
		return
	}
	g.chosen[victim.Group] = true
	if task := tasks[victim.Group]; task != nil {
		task.EvictForProcesses(victim.Used, share(victim))
	}
}

// noteRefusals returns when the pool was last seen to refuse a fork.
func (g *ProcessGuard) noteRefusals(now time.Time) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if refusals := g.pool.RefusedForks(); refusals != g.refusals {
		g.refusals = refusals
		g.refusedAt = now
	}
	return g.refusedAt
}

// JustRefused reports whether the node has just refused a fork, on a kernel that does not say whose.
func (g *ProcessGuard) JustRefused(now time.Time) bool {
	return now.Sub(g.noteRefusals(now)) < blameWindow
}

// WasJustShort reports whether the pool was nearly full a moment ago.
func (g *ProcessGuard) WasJustShort(now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return now.Sub(g.shortAt) < blameWindow
}
