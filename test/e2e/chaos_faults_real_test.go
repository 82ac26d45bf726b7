//go:build real

package e2e

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/candor-batch/candor/test/fakecompute"
	"github.com/candor-batch/candor/test/rig"
)

// fault begins, and returns what mends it. No two of one target overlap.
type fault struct {
	name, target string
	longest      time.Duration
	begin        func() mend
}

// mend reports whether the fault met anything: a cut wire that nobody used, for one, did not.
type mend func() (struck bool)

func surely(undo func()) mend { return func() bool { undo(); return true } }

func did(struck bool) mend { return func() bool { return struck } }

func onWires(name, target string, wires ...*rig.Wire) []fault {
	each := func(set func(w *rig.Wire, on bool)) func() mend {
		all := func(on bool) (struck int64) {
			for _, w := range wires {
				struck += w.Struck.Load()
				set(w, on)
			}
			return struck
		}
		return func() mend {
			before := all(true)
			return func() bool { return all(false) > before }
		}
	}
	return []fault{
		{name + " partitioned", target, 7 * time.Second, each(func(w *rig.Wire, on bool) { w.Cut.Store(on) })},
		{name + " loses replies", target, 2 * time.Second, each(func(w *rig.Wire, on bool) { w.Deaf.Store(on) })},
		{name + " reset", target, 0, each(func(w *rig.Wire, _ bool) { w.Reset() })},
		{name + " delayed", target, 2 * time.Second, each(func(w *rig.Wire, on bool) { w.Delay.Store(map[bool]int64{true: int64(30 * time.Millisecond)}[on]) })},
	}
}

func frozen(p *rig.Process) mend {
	p.Signal(syscall.SIGSTOP)
	return surely(func() { p.Signal(syscall.SIGCONT) })
}

func (a *arena) faults() []fault {
	all := onWires("client", "clients", a.clients...)
	for i, s := range a.servers {
		target := s.Direct
		all = append(append(all, onWires("database link", target, a.toDatabase[i])...),
			fault{"server killed", target, time.Second, func() mend { s.Kill(); return surely(s.Supervise) }},
			fault{"server stopped", target, time.Second, func() mend { s.Stop(); return surely(s.Supervise) }},
			fault{"server frozen", target, 8 * time.Second, func() mend { return frozen(s.Process) }})
	}
	for i, command := range a.commands {
		target, start := nodeName(i), func() { a.agents[i] = rig.Launch(a.t, rig.Again(command)) }
		all = append(append(all, onWires("agent link", target, a.toServers[i]...)...),
			fault{"agent killed", target, time.Second, func() mend { a.agents[i].Kill(); return surely(start) }},
			fault{"agent stopped", target, time.Second, func() mend { a.agents[i].Stop(); return surely(start) }},
			fault{"agent frozen", target, 6 * time.Second, func() mend { return frozen(a.agents[i]) }})
	}
	for _, code := range []string{"ZONE_RESOURCE_POOL_EXHAUSTED", "RESPONSE_LOST", "BACKEND_ERROR"} {
		all = append(all, fault{"cloud " + code, "cloud", 6 * time.Second, func() mend {
			before := a.cloud.Stats().Strikes
			equal(a.t, "setting a fault", a.cloud.SetFaults(fakecompute.Fault{Error: code}), nil)
			return func() bool { _ = a.cloud.SetFaults(); return a.cloud.Stats().Strikes > before }
		}})
	}
	return append(all,
		fault{"VM preempted", "cloud", 0, func() mend {
			struck := false
			for range 10 { // VMs live for seconds only, so it lies in wait
				for _, vm := range a.cloud.VMs() {
					struck = a.cloud.Preempt(vm.Name, false) == nil || struck // it may be gone already
				}
				if struck {
					break
				}
				time.Sleep(faultGap)
			}
			return did(struck)
		}},
		fault{"Postgres killed", "postgres", 3 * time.Second, func() mend { return did(a.killPostgres()) }},
		fault{"Postgres's disk full", "postgres", 2 * time.Second, func() mend { return a.fill(a.disk) }},
		fault{"agents' disk full", "spools", 2 * time.Second, func() mend { return a.fill(a.spools) }})
}

// cuts are the faults that keep a node from the servers while its tasks stay alive.
var cuts = []string{"agent link partitioned", "agent frozen"}

// claim takes a target for one fault, unless another has it.
func (a *arena) claim(target string) bool {
	_, taken := a.busy.LoadOrStore(target, true)
	return !taken
}

// begin starts a fault whose target has been claimed. Mending it frees the target.
func (a *arena) begin(f fault) mend {
	undo := f.begin()
	if slices.Contains(cuts, f.name) {
		a.cutOff.Store(f.target, time.Now())
	}
	return func() bool {
		defer a.busy.Delete(f.target)
		a.cutOff.Delete(f.target)
		return undo()
	}
}

// cutOffSince reports whether some node has been cut off without a break since that time.
func (a *arena) cutOffSince(then time.Time) bool {
	for _, since := range a.cutOff.Range {
		if since.(time.Time).Before(then) {
			return true
		}
	}
	return false
}

// faultGap is the mean time between faults. Several are under way at most moments.
const faultGap = 400 * time.Millisecond

// inject goes on until so many faults have struck. It returns once all are mended, with how many of each kind did.
func (a *arena) inject(random *rand.Rand, count int) map[string]int {
	var open sync.WaitGroup
	var counting sync.Mutex
	var struck atomic.Int64
	defer open.Wait()
	all, counts := a.faults(), map[string]int{}
	for struck.Load() < int64(count) && !a.t.Failed() {
		f, pause, share := all[random.IntN(len(all))], random.Float64(), random.Float64()
		if !a.claim(f.target) {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		open.Go(func() {
			mend := a.begin(f)
			time.Sleep(time.Duration(share * share * float64(f.longest)))
			if mend() {
				counting.Lock()
				defer counting.Unlock()
				counts[f.name]++
				struck.Add(1)
			}
		})
		time.Sleep(time.Duration(2 * pause * float64(faultGap)))
	}
	return counts
}
