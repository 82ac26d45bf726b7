package limits

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// Pool is the cgroup of all of a node's tasks. cgroup.Tree implements it.
type Pool interface {
	Room(inodeBytes int64) (held, room int64)
	MemoryUses() []cgroup.MemoryUse
	Throttle(bytes int64)
	YieldCPU(shouldYield bool)
}

// Machine is what the Guard reads of the machine as a whole.
type Machine interface {
	AvailableMemory() int64
	OOMKills() int64
}

// Eviction is why the Guard kills a task.
type Eviction struct {
	// Used is the task's bytes. LeftInShm is the part of them that ended tasks of its job have written.
	Used, LeftInShm int64
	// ShmBytes is what its job's /dev/shm holds, if all tasks that share it are killed so that it can go.
	ShmBytes int64
	// IsChosen is false for a task that is killed only for that reason.
	IsChosen bool
}

// Guard kills the task that is furthest over its request when memory runs short: in the pool, in a
// cgroup above it, or on the machine. The kernel would kill the largest process instead.
//
// Each of a node's supervisors has a Guard. All of them see all tasks and so agree on the
// victim, and the one that runs it kills it.
type Guard struct {
	*roster
	pool      Pool
	machine   Machine
	sandboxes Sandboxes
	margin    int64

	isRoomy atomic.Bool // at the last look, tasks could not have used up the room for a while

	// Only Run uses these.
	throttle  int64
	oomKills  int64
	chosen    map[string]int64 // the groups that were chosen during this shortage, and the bytes that they last held
	nextCheck time.Time        // until then no further victim is chosen, unless the shortage ends first
	shmWatch
	growthWatch

	mu            sync.Mutex
	allWereWithin time.Time // when memory was last short with no task over its request
}

// NewGuard returns a Guard that does nothing until Run is called.
func NewGuard(pool Pool, machine Machine, sandboxes Sandboxes, margin int64) *Guard {
	return &Guard{
		roster:    newRoster(),
		pool:      pool,
		machine:   machine,
		sandboxes: sandboxes,
		margin:    margin,
		oomKills:  machine.OOMKills(),
		chosen:    map[string]int64{},
		shmWatch:  shmWatch{measure: diskspace.Measure},
	}
}

const (
	// The Guard looks again before the fastest task could have used up the room, within these bounds.
	minInterval = time.Millisecond
	maxInterval = time.Second
	// quietInterval is how long a node that is nearly full goes without a look, unless the kernel raises an alarm.
	quietInterval = 20 * time.Millisecond
	// victimTimeout is how long a victim may go without giving memory back before the next is chosen.
	victimTimeout = time.Second
	// oomScoreDelay is longer than the shortest tasks live.
	oomScoreDelay = 20 * time.Millisecond
	// blameWindow is how long a look at the tasks explains a kill by the kernel.
	blameWindow = 2 * time.Second
)

// fillRate is the most bytes that tasks are expected to allocate in a millisecond.
var fillRate = int64(min(runtime.NumCPU(), 16)) * 2 * mib

// Run guards until ctx ends. It does not poll while there is no task. alarms makes it look sooner while the node is nearly full.
func (g *Guard) Run(ctx context.Context, alarms <-chan struct{}) {
	defer g.setYielding(false)
	for g.awaitTask(ctx) {
		spare := g.look(time.Now())
		safeTime := time.Duration(min(spare/fillRate, maxInterval.Milliseconds())) * time.Millisecond
		g.isRoomy.Store(safeTime >= 10*oomScoreDelay)
		sleep(ctx, max(safeTime, minInterval), nil)
		if safeTime < quietInterval {
			sleep(ctx, quietInterval-max(safeTime, 0), alarms)
		}
		if !g.hasTasks() { // No look may follow, and another supervisor's tasks share the pool.
			g.setYielding(false)
		}
	}
}

// look acts if memory is short. It returns how many more bytes can be used before it is.
func (g *Guard) look(now time.Time) (spare int64) {
	g.checkOOMKills()
	held, room := g.room(now)
	spare = room - g.margin
	g.yieldWhileFilling(now, held, spare)
	if spare >= 0 {
		clear(g.chosen)
		g.nextCheck = time.Time{}
		g.discarded = 0
		// Halfway through the margin the kernel slows tasks down, so that even the fastest cannot outrun the Guard.
		g.setThrottle(held + room - g.margin/2)
		return spare
	}
	if now.Before(g.nextCheck) {
		return spare
	}
	if g.discardIdle(now) >= -spare {
		return spare
	}
	began := time.Now()
	tasks := g.current()
	all := g.withShm(g.pool.MemoryUses())
	// The task that caused the shortage may have ended while the cgroups were read, and the next must not die for it.
	if _, room := g.room(now); room >= g.margin {
		return spare
	}
	if g.victimsAreShrinking(all) || g.evictOne(now, all, tasks) {
		g.nextCheck = now.Add(victimTimeout)
		return spare
	}
	g.setThrottle(cgroup.Unlimited) // Tasks within their requests may use what is left.
	// Reading thousands of cgroups is slow, so it gets at most a fifth of the time.
	g.nextCheck = now.Add(5 * time.Since(began))
	return spare
}

// room returns the bytes that the pool holds, and how many more fit there and on the machine.
func (g *Guard) room(now time.Time) (held, room int64) {
	held, room = g.pool.Room(g.inodeBytes(now))
	return held, min(room, g.machine.AvailableMemory())
}

// victimsAreShrinking reports whether a chosen task has given memory back since it was last measured.
// On a busy node, a task with many processes takes seconds to die.
func (g *Guard) victimsAreShrinking(all []holder) bool {
	areShrinking := false
	for _, h := range all {
		if before, isChosen := g.chosen[h.Group]; isChosen && h.Used <= before-mib {
			g.chosen[h.Group] = h.Used
			areShrinking = true
		}
	}
	return areShrinking
}

// setThrottle leaves out small changes.
func (g *Guard) setThrottle(bytes int64) {
	change := max(bytes-g.throttle, g.throttle-bytes)
	if change > g.margin/8 {
		g.throttle = bytes
		g.pool.Throttle(bytes)
	}
}

// evictOne chooses a victim, and kills it if it is this supervisor's. It reports whether there is one.
func (g *Guard) evictOne(now time.Time, all []holder, tasks map[string]*Task) bool {
	over := slices.DeleteFunc(slices.Clone(all), func(h holder) bool { return h.Used <= h.Request })
	if len(over) == 0 {
		g.mu.Lock()
		g.allWereWithin = now
		g.mu.Unlock()
	}
	// One that was chosen and is still there cannot be killed, or its supervisor does not act.
	over = slices.DeleteFunc(over, func(h holder) bool {
		_, isChosen := g.chosen[h.Group]
		return isChosen
	})
	if len(over) == 0 {
		return false
	}
	victim := slices.MaxFunc(over, byExcess)
	victims := []holder{victim}
	var shmBytes int64
	if victim.isMostlyInShm() {
		shmBytes = victim.shmBytes
		victims = slices.DeleteFunc(all, func(h holder) bool { return h.ShmDir != victim.ShmDir })
	}
	for _, h := range victims {
		g.chosen[h.Group] = h.Used
		if task := tasks[h.Group]; task != nil {
			task.EvictForMemory(Eviction{Used: h.Used, LeftInShm: h.leftInShm, ShmBytes: shmBytes, IsChosen: h.Group == victim.Group})
		}
	}
	return true
}

func byExcess(a, b holder) int {
	excess := func(h holder) int64 { return h.Used - max(h.Request, h.Allowance) }
	return cmp.Or(cmp.Compare(excess(a), excess(b)), cmp.Compare(a.Group, b.Group))
}

func (g *Guard) checkOOMKills() {
	before := g.oomKills
	g.oomKills = g.machine.OOMKills()
	if g.oomKills == before {
		return
	}
	for _, task := range g.current() {
		task.CheckOOMKills()
	}
}

// OOMScoreDelay returns how long a new task may go without its oom_score_adj, which matters only once memory is short.
func (g *Guard) OOMScoreDelay() time.Duration {
	if g.isRoomy.Load() {
		return oomScoreDelay
	}
	return 0
}

// AllWereWithinRequest reports whether memory was just short although no task was over its request.
func (g *Guard) AllWereWithinRequest(now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return now.Sub(g.allWereWithin) < blameWindow
}
