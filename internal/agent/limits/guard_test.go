package limits

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/shared/diskspace"
)

const testMargin = 32 * mib

// fakeNode is a Pool, a Machine and its Sandboxes, whose numbers a test sets.
type fakeNode struct {
	uses                  []cgroup.MemoryUse
	grown                 int64
	poolRoom, machineRoom int64
	oomKills              int64
	shms                  map[string]diskspace.Disk
	idle                  []string
	whileUsesAreRead      func()

	throttle   int64
	isYielding atomic.Bool
	looks      atomic.Int64
	evicted    []string
	checked    int
}

func (n *fakeNode) Room(int64) (held, room int64) {
	n.looks.Add(1)
	return 100*mib + n.grown, n.poolRoom
}

func (n *fakeNode) MemoryUses() []cgroup.MemoryUse {
	if n.whileUsesAreRead != nil {
		n.whileUsesAreRead()
	}
	return slices.Clone(n.uses)
}

func (n *fakeNode) Throttle(bytes int64)      { n.throttle = bytes }
func (n *fakeNode) YieldCPU(shouldYield bool) { n.isYielding.Store(shouldYield) }
func (n *fakeNode) AvailableMemory() int64    { return n.machineRoom }
func (n *fakeNode) OOMKills() int64           { return n.oomKills }

func (n *fakeNode) ShmDirs() []string { return slices.Collect(maps.Keys(n.shms)) }

func (n *fakeNode) DiscardIdleIf(shouldGo func(string) bool) {
	n.idle = slices.DeleteFunc(n.idle, shouldGo)
}

func use(group string, usedMiB, requestMiB int64) cgroup.MemoryUse {
	return cgroup.MemoryUse{Group: group, Used: usedMiB * mib, Request: requestMiB * mib}
}

func withAllowance(use cgroup.MemoryUse) cgroup.MemoryUse {
	use.Allowance = 500 * mib
	return use
}

// guarded returns a node whose pool is short of memory. A group named "other" is another supervisor's.
func guarded(uses ...cgroup.MemoryUse) (*fakeNode, *Guard) {
	n := &fakeNode{uses: uses, poolRoom: testMargin - 1, machineRoom: cgroup.Unlimited}
	g := NewGuard(n, n, n, testMargin)
	g.measure = func(dir string) (diskspace.Disk, bool) { return n.shms[dir], true }
	for _, u := range uses {
		task := &Task{
			EvictForMemory: func(Eviction) { n.evicted = append(n.evicted, u.Group) },
			CheckOOMKills:  func() { n.checked++ },
		}
		if u.Group != "other" {
			g.Add(u.Group, task)
		}
	}
	return n, g
}

func (n *fakeNode) expectEvicted(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(n.evicted, " "); got != want {
		t.Errorf("evicted %q, want %q", got, want)
	}
}

func TestTheVictimIsFurthestOverItsRequest(t *testing.T) {
	for name, c := range map[string]struct {
		uses []cgroup.MemoryUse
		want string
	}{
		"not the largest":              {[]cgroup.MemoryUse{use("good", 250, 300), use("hog", 100, 16)}, "hog"},
		"by bytes and not by ratio":    {[]cgroup.MemoryUse{use("small", 64, 16), use("large", 1200, 1000)}, "large"},
		"none within its request":      {[]cgroup.MemoryUse{use("full", 300, 300), use("idle", 1, 16)}, ""},
		"another supervisor's":         {[]cgroup.MemoryUse{use("own", 100, 16), use("other", 200, 16)}, ""},
		"an allowance lowers the rank": {[]cgroup.MemoryUse{withAllowance(use("sbatch", 400, 1)), use("hog", 100, 16)}, "hog"},
		"also another supervisor's":    {[]cgroup.MemoryUse{withAllowance(use("other", 400, 1)), use("hog", 100, 16)}, "hog"},
		"but is no guarantee":          {[]cgroup.MemoryUse{withAllowance(use("sbatch", 400, 1)), use("good", 250, 300)}, "sbatch"},
	} {
		t.Run(name, func(t *testing.T) {
			n, g := guarded(c.uses...)
			g.look(time.Now())
			n.expectEvicted(t, c.want)
		})
	}
}

func TestATaskMayExceedItsRequestWhileThereIsRoom(t *testing.T) {
	n, g := guarded(use("hog", 100, 16))
	n.poolRoom = 1000 * mib
	n.machineRoom = testMargin
	g.look(time.Now())
	n.expectEvicted(t, "")
	if want := int64(100*mib + testMargin/2); n.throttle != want {
		t.Errorf("the throttle is at %d, want %d", n.throttle, want)
	}

	n.machineRoom--
	g.look(time.Now())
	n.expectEvicted(t, "hog")
}

func TestAVictimHasTimeToGiveItsMemoryBack(t *testing.T) {
	n, g := guarded(use("other", 300, 16), use("first", 200, 16), use("second", 100, 16))
	now := time.Now()
	g.look(now)
	g.look(now.Add(victimTimeout - 1))
	n.expectEvicted(t, "")
	g.look(now.Add(victimTimeout)) // The other supervisor has not acted.
	n.expectEvicted(t, "first")

	n.uses = n.uses[2:]
	n.poolRoom = testMargin
	g.look(now.Add(victimTimeout + 1))
	n.expectEvicted(t, "first")
	n.poolRoom = 0
	g.look(now.Add(victimTimeout + 2)) // A new shortage does not wait.
	n.expectEvicted(t, "first second")
}

func TestASlowVictimHasTimeWhileItsMemoryComesBack(t *testing.T) {
	n, g := guarded(use("slow", 200, 16), use("next", 30, 16))
	now := time.Now()
	g.look(now)
	n.uses[0].Used -= 2 * mib
	g.look(now.Add(victimTimeout))
	n.expectEvicted(t, "slow")
	g.look(now.Add(2 * victimTimeout)) // It is stuck now.
	n.expectEvicted(t, "slow next")
}

func TestNobodyIsKilledForAShortageThatHasJustEnded(t *testing.T) {
	n, g := guarded(use("hog", 200, 16), use("next", 30, 16))
	n.whileUsesAreRead = func() {
		n.uses = n.uses[1:]
		n.poolRoom += 200 * mib
	}
	g.look(time.Now())
	n.expectEvicted(t, "")
}

func TestTasksWithinTheirRequestsAreNeitherThrottledNorBlamed(t *testing.T) {
	n, g := guarded(use("good", 250, 300))
	now := time.Now()
	if g.AllWereWithinRequest(now) {
		t.Error("memory has not been short yet")
	}
	g.look(now)
	if n.throttle != cgroup.Unlimited {
		t.Errorf("the throttle is at %d", n.throttle)
	}
	if !g.AllWereWithinRequest(now) || g.AllWereWithinRequest(now.Add(blameWindow)) {
		t.Error("the look should explain a kill now, and none later")
	}

	n.oomKills++
	g.look(now)
	g.look(now)
	if n.checked != 1 {
		t.Errorf("the task was checked %d times for one kill", n.checked)
	}
}

func TestTheGuardLooksOnlyWhileThereAreTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, g := guarded()
		n.poolRoom = cgroup.Unlimited
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go g.Run(ctx, nil)
		expectLooks := func(during time.Duration, want int64) {
			t.Helper()
			time.Sleep(during)
			synctest.Wait()
			if got := n.looks.Swap(0); got != want {
				t.Errorf("the guard looked %d times, want %d", got, want)
			}
		}
		expectLooks(time.Hour, 0)
		removeFirst := g.Add("reused", &Task{})
		removeSecond := g.Add("reused", &Task{})
		removeFirst()
		expectLooks(10*maxInterval-1, 10)
		removeSecond()
		expectLooks(time.Hour, 0)
	})
}
