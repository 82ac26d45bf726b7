package limits

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

// Pool is the cgroup of all of a node's tasks. cgroup.Tree implements it.
type Pool interface {
	Room() (held, room int64)
	MemoryUses() []cgroup.MemoryUse
	Throttle(bytes int64)
}

// Machine is what the Guard reads of the machine as a whole.
type Machine interface {
	AvailableMemory() int64
	OOMKills() int64
}

// Task is a running task of this supervisor. Its functions must not wait for the task.
type Task struct {
	// Allowance stands for its request when tasks are ranked, if it is larger.
	Allowance int64
	// Evict kills the whole task.
	Evict func(cgroup.MemoryUse)
	// CheckOOMKills is called after the kernel has killed some process on the machine.
	CheckOOMKills func()
}

// Guard kills the task that is furthest over its request when memory runs short: in the pool, in a
// cgroup above it, or on the machine. The kernel would kill the largest process instead.
//
// Each of a node's supervisors has a Guard. All of them see all tasks and so agree on the
// victim, and the one that runs it kills it.
type Guard struct {
	pool    Pool
	machine Machine
	margin  int64
	woken   chan struct{} // a task has been added

	isRoomy atomic.Bool // at the last look, tasks could not have used up the room for a while

	// Only Run uses these.
	throttle  int64
	oomKills  int64
	chosen    map[string]bool // the groups that were chosen during this shortage
	nextCheck time.Time       // until then no further victim is chosen, unless the shortage ends first

	mu            sync.Mutex
	tasks         map[string]*Task // by the name of the group
	allWereWithin time.Time        // when memory was last short with no task over its request
}

// NewGuard returns a Guard that does nothing until Run is called.
func NewGuard(pool Pool, machine Machine, margin int64) *Guard {
	return &Guard{
		pool:     pool,
		machine:  machine,
		margin:   margin,
		woken:    make(chan struct{}, 1),
		oomKills: machine.OOMKills(),
		chosen:   map[string]bool{},
		tasks:    map[string]*Task{},
	}
}

// Add guards the task in a group, until remove is called. The group may have its next task by then.
func (g *Guard) Add(group string, task *Task) (remove func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tasks[group] = task
	select {
	case g.woken <- struct{}{}:
	default:
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.tasks[group] == task {
			delete(g.tasks, group)
		}
	}
}

const (
	// The Guard looks again before the fastest task could have used up the room, within these bounds.
	minInterval = time.Millisecond
	maxInterval = time.Second
	// quietInterval is how long a node that is nearly full goes without a look, unless the kernel raises an alarm.
	quietInterval = 20 * time.Millisecond
	// victimTimeout is how long a victim may take to give its memory back before the next is chosen.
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
	for ctx.Err() == nil {
		if !g.hasTasks() {
			select {
			case <-g.woken:
			case <-ctx.Done():
				return
			}
		}
		spare := g.look(time.Now())
		safeTime := time.Duration(min(spare/fillRate, maxInterval.Milliseconds())) * time.Millisecond
		g.isRoomy.Store(safeTime >= 10*oomScoreDelay)
		sleep(ctx, max(safeTime, minInterval), nil)
		if safeTime < quietInterval {
			sleep(ctx, quietInterval-max(safeTime, 0), alarms)
		}
	}
}

func sleep(ctx context.Context, duration time.Duration, interrupt <-chan struct{}) {
	select {
	case <-time.After(duration):
	case <-interrupt:
	case <-ctx.Done():
	}
}

func (g *Guard) hasTasks() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-g.woken: // The answer covers the tasks that were added so far.
	default:
	}
	return len(g.tasks) > 0
}

// look acts if memory is short. It returns how many more bytes can be used before it is.
func (g *Guard) look(now time.Time) (spare int64) {
	g.checkOOMKills()
	held, room := g.pool.Room()
	room = min(room, g.machine.AvailableMemory())
	spare = room - g.margin
	if spare >= 0 {
		clear(g.chosen)
		g.nextCheck = time.Time{}
		// Halfway through the margin the kernel slows tasks down, so that even the fastest cannot outrun the Guard.
		g.setThrottle(held + room - g.margin/2)
		return spare
	}
	if now.Before(g.nextCheck) {
		return spare
	}
	began := time.Now()
	if g.evictOne(now) {
		g.nextCheck = now.Add(victimTimeout)
		return spare
	}
	g.setThrottle(cgroup.Unlimited) // Tasks within their requests may use what is left.
	// Reading thousands of cgroups is slow, so it gets at most a fifth of the time.
	g.nextCheck = now.Add(5 * time.Since(began))
	return spare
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
func (g *Guard) evictOne(now time.Time) bool {
	// A group may pass to its next task during the reading, so the tasks are noted first.
	g.mu.Lock()
	tasks := maps.Clone(g.tasks)
	g.mu.Unlock()
	uses := slices.DeleteFunc(g.pool.MemoryUses(), func(use cgroup.MemoryUse) bool { return use.Used <= use.Request })
	if len(uses) == 0 {
		g.mu.Lock()
		g.allWereWithin = now
		g.mu.Unlock()
	}
	// One that was chosen and is still there cannot be killed, or its supervisor does not act.
	uses = slices.DeleteFunc(uses, func(use cgroup.MemoryUse) bool { return g.chosen[use.Group] })
	if len(uses) == 0 {
		return false
	}
	excess := func(use cgroup.MemoryUse) int64 {
		if task := tasks[use.Group]; task != nil {
			return use.Used - max(use.Request, task.Allowance)
		}
		return use.Used - use.Request
	}
	victim := slices.MaxFunc(uses, func(a, b cgroup.MemoryUse) int { return cmp.Compare(excess(a), excess(b)) })
	g.chosen[victim.Group] = true
	if task := tasks[victim.Group]; task != nil {
		task.Evict(victim)
	}
	return true
}

func (g *Guard) checkOOMKills() {
	before := g.oomKills
	g.oomKills = g.machine.OOMKills()
	if g.oomKills == before {
		return
	}
	g.mu.Lock()
	tasks := slices.Collect(maps.Values(g.tasks))
	g.mu.Unlock()
	for _, task := range tasks {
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
