//go:build real

package e2e

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/test/fakecompute"
	"github.com/candor-batch/candor/test/rig"
)

// fault is one kind of failure. Two faults with the same target never overlap.
type fault struct {
	name, target string
	longest      time.Duration // the longest that it lasts
	begin        func() healFunc
}

// healFunc ends a fault, and reports whether the fault had any effect. Cutting a wire
// that nobody used has none, for example.
type healFunc func() (struck bool)

// healBy ends a fault that always has an effect.
func healBy(undo func()) healFunc {
	return func() bool {
		undo()
		return true
	}
}

// nothingToHeal ends a fault that leaves nothing to undo.
func nothingToHeal(struck bool) healFunc { return func() bool { return struck } }

func onWires(name, target string, wires ...*rig.Wire) []fault {
	each := func(set func(w *rig.Wire, on bool)) func() healFunc {
		all := func(on bool) (struck int64) {
			for _, w := range wires {
				struck += w.Struck.Load()
				set(w, on)
			}
			return struck
		}
		return func() healFunc {
			before := all(true)
			return func() bool { return all(false) > before }
		}
	}
	delay := func(w *rig.Wire, on bool) {
		if on {
			w.Delay.Store(int64(30 * time.Millisecond))
		} else {
			w.Delay.Store(0)
		}
	}
	return []fault{
		{name + " partitioned", target, 7 * time.Second, each(func(w *rig.Wire, on bool) { w.Cut.Store(on) })},
		{name + " loses replies", target, 2 * time.Second, each(func(w *rig.Wire, on bool) { w.Deaf.Store(on) })},
		{name + " reset", target, 0, each(func(w *rig.Wire, _ bool) { w.Reset() })},
		{name + " delayed", target, 2 * time.Second, each(delay)},
	}
}

func frozen(p *rig.Process) healFunc {
	p.Signal(syscall.SIGSTOP)
	return healBy(func() { p.Signal(syscall.SIGCONT) })
}

func (a *arena) faults() []fault {
	all := onWires("client", "clients", a.clients...)
	for i, s := range a.servers {
		target := s.Direct
		all = append(all, onWires("database link", target, a.toDatabase[i])...)
		all = append(all,
			fault{"server killed", target, time.Second, func() healFunc {
				s.Kill()
				return healBy(s.Supervise)
			}},
			fault{"server stopped", target, time.Second, func() healFunc {
				s.Stop()
				return healBy(s.Supervise)
			}},
			fault{"server frozen", target, 8 * time.Second, func() healFunc { return frozen(s.Process) }})
	}
	for i := range a.agents {
		target := nodeName(i)
		start := func() { a.agents[i] = rig.Launch(a.t, rig.Again(a.commands[i])) }
		upgrade := func() {
			a.commands[i] = rig.Command(a.otherProgram(a.commands[i].Path), a.commands[i].Args[1:]...)
			start()
		}
		exit := func() {
			// Until it has set up its signals, a Go program ignores this one.
			rig.Eventually(a.t, "the agent exits", func() bool {
				a.agents[i].Signal(syscall.SIGUSR2)
				return a.agents[i].Exited()
			})
		}
		all = append(all, onWires("agent link", target, a.toServers[i]...)...)
		all = append(all,
			fault{"agent killed", target, time.Second, func() healFunc {
				a.agents[i].Kill()
				return healBy(start)
			}},
			fault{"agent stopped", target, time.Second, func() healFunc {
				a.agents[i].Stop()
				return healBy(start)
			}},
			fault{"agent restarted", target, time.Second, func() healFunc {
				exit()
				return healBy(start)
			}},
			fault{"agent upgraded", target, time.Second, func() healFunc {
				exit()
				return healBy(upgrade)
			}},
			fault{"supervisor killed", target, time.Second, func() healFunc { return a.signalSupervisor(target, syscall.SIGKILL) }},
			fault{"supervisor stopped", target, time.Second, func() healFunc { return a.signalSupervisor(target, syscall.SIGTERM) }},
			fault{"supervisor frozen", target, time.Second, func() healFunc { return a.signalSupervisor(target, syscall.SIGSTOP) }},
			fault{"agent frozen", target, 6 * time.Second, func() healFunc { return frozen(a.agents[i]) }})
	}
	for _, code := range []string{"ZONE_RESOURCE_POOL_EXHAUSTED", "RESPONSE_LOST", "BACKEND_ERROR"} {
		all = append(all, fault{"cloud " + code, "cloud", 6 * time.Second, func() healFunc {
			before := a.cloud.Stats().InjectedErrors
			equal(a.t, "setting a fault", a.cloud.SetFaults(fakecompute.Fault{Error: code}), nil)
			return func() bool {
				_ = a.cloud.SetFaults()
				return a.cloud.Stats().InjectedErrors > before
			}
		}})
	}
	return append(all,
		fault{"VM preempted", "cloud", 0, func() healFunc { return a.strikeVMs(a.cloud.Preempt) }},
		fault{"VM rebooted", "cloud", 0, func() healFunc { return a.strikeVMs(a.cloud.Reboot) }},
		fault{"Postgres killed", "postgres", 3 * time.Second, func() healFunc { return nothingToHeal(a.killPostgres()) }},
		fault{"Postgres's disk full", "postgres", 2 * time.Second, func() healFunc { return a.fill(a.disk) }},
		fault{"agents' disk full", "spools", 2 * time.Second, func() healFunc { return a.fill(a.spools) }},
		fault{"buckets' disk full", "buckets", 2 * time.Second, func() healFunc { return a.fill(a.buckets) }},
		fault{"logs' budget spent", "budget", 6 * time.Second, a.spendLogBudget})
}

// strikeVMs does something to every VM, whether it is being set up, busy or idle.
func (a *arena) strikeVMs(strike func(name string, graceful bool) error) healFunc {
	struck := false
	for range 10 { // VMs live only for seconds, so wait for one to appear.
		for _, vm := range a.cloud.VMs() {
			if err := strike(vm.Name, false); err == nil { // The VM may be gone already.
				struck = true
			}
		}
		if struck {
			break
		}
		time.Sleep(faultGap)
	}
	return nothingToHeal(struck)
}

// signalSupervisor sends a signal to one of a node's supervisors. It is the agent's job to put that right.
// The fault lasts until it has, since nothing guards the tasks of a node that has lost both.
func (a *arena) signalSupervisor(node string, signal syscall.Signal) healFunc {
	folder := a.spools + "/" + node
	pids := rig.Supervisors(folder)
	if len(pids) == 0 {
		return nothingToHeal(false)
	}
	pid := pids[rand.IntN(len(pids))]
	err := syscall.Kill(pid, signal)
	return func() bool {
		rig.Eventually(a.t, "the supervisor of "+node+" is back", func() bool {
			return rig.State(strconv.Itoa(pid)) != "T" && isEverySlotServed(folder)
		})
		return err == nil
	}
}

// isEverySlotServed reports whether a supervisor listens in each of a node's slots.
func isEverySlotServed(folder string) bool {
	slots := rig.Must(contract.Slots(datadir.Dir(folder)))
	for _, slot := range slots {
		conn, err := slot.Dir().Dial(context.Background(), contract.Socket)
		if err != nil {
			return false
		}
		_ = conn.Close()
	}
	return len(slots) > 0
}

// restarts are the faults that must not cost a running task anything.
var restarts = []string{"agent killed", "agent restarted", "agent upgraded"}

// cuts are the faults that keep a node from the servers while its tasks stay alive.
var cuts = []string{"agent link partitioned", "agent frozen"}

// claim takes a target for one fault, unless another has it.
func (a *arena) claim(target string) bool {
	_, taken := a.busy.LoadOrStore(target, true)
	return !taken
}

func (a *arena) claimWhenFree(target string) {
	rig.Eventually(a.t, "no other fault has "+target, func() bool { return a.claim(target) })
}

// begin starts a fault whose target has been claimed. Ending the fault frees the target.
func (a *arena) begin(f fault) healFunc {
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

// inject starts random faults until count of them have had an effect. It returns once
// all have ended, with the number of each kind that had one.
func (a *arena) inject(random *rand.Rand, count int) map[string]int {
	var open sync.WaitGroup
	var counting sync.Mutex
	var struck atomic.Int64
	defer open.Wait()
	all := a.faults()
	counts := map[string]int{}
	for struck.Load() < int64(count) && !a.t.Failed() {
		f := all[random.IntN(len(all))]
		pause := random.Float64()
		share := random.Float64()
		if !a.claim(f.target) {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		open.Go(func() {
			heal := a.begin(f)
			time.Sleep(time.Duration(share * share * float64(f.longest)))
			if heal() {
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
