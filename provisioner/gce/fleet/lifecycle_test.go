package fleet

import (
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/store"
)

// serving gives job 1 some VMs that each run a task, and returns their names.
func (w *world) serving(count int) []string {
	w.submit(1, count)
	w.settle()
	for _, name := range w.vmsOf(1) {
		w.join(name, 1)
	}
	w.settle()
	return w.vmsOf(1)
}

func TestMachinesAreReleasedAsTheirJobShrinks(t *testing.T) {
	inWorld(t, func(w *world) {
		w.submit(1, 3)
		w.settle()
		vms := w.vmsOf(1)
		booting, idle, working := vms[0], vms[1], vms[2]
		w.join(idle, 0)
		w.join(working, 1)

		w.needs[0].Tasks = 2
		w.settle()
		w.equal("VMs once "+booting+" is spare", w.vmsOf(1), []string{idle, working})
		w.equal("blockers", w.codesOf(1), "")

		w.needs = nil
		w.settle()
		w.equal("VMs while the last task ends", w.vmsOf(1), []string{working})

		w.end(1)
		w.settle()
		w.expectNothingLeft()
	})
}

func TestAMachineThatGetsATaskAsItIsReleasedIsKept(t *testing.T) {
	inWorld(t, func(w *world) {
		vms := w.serving(1)
		w.end(1)
		w.beforeCommit = func(u poolapi.Update) error {
			for _, name := range u.Retire {
				w.join(name, 1)
			}
			return nil
		}
		w.settle()
		w.equal("VMs", w.vmsOf(1), vms)
	})
}

func TestAGroupIsDeletedAfterItsLastMachine(t *testing.T) {
	inWorld(t, func(w *world) {
		w.settle()
		w.cloud.group = "compact"
		w.serving(2)
		w.equal("the group exists while the job runs", w.cloud.hasGroup, true)
		w.end(1)
		w.settle()
		w.equal("the group exists afterwards", w.cloud.hasGroup, false)
	})
}

func TestHalfAGangIsGivenBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.submit(1, 3).AtOnce = 3
		w.settle()
		w.cloud.refusals = map[string]*Refusal{zoneA: refusal(OutOfStock), zoneB: refusal(OutOfStock)}
		delete(w.cloud.vms, w.vmsOf(1)[0])
		w.settle()
		w.equal("VMs", len(w.cloud.vms), 0)
		w.equal("blockers", w.codesOf(1), "CLOUD_STOCKOUT")
	})
}

func TestADeletionIsRepeatedUntilItWorks(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serving(1)
		w.cloud.deleteErr = errNoAnswer
		w.end(1)
		w.pools = nil
		w.advance(5 * time.Minute)
		w.equal("events", len(w.events[1]), 1)
		w.crash()
		w.settle()
		w.equal("rows", len(w.rows), 1)
		w.cloud.deleteErr = nil
		w.advance(2 * time.Minute)
		w.expectNothingLeft()
	})
}

func TestTheSweepRemovesWhatNoRowAccountsFor(t *testing.T) {
	inWorld(t, func(w *world) {
		vms := w.serving(1)
		w.cloud.vms["orphan"] = fakeVM{Instance: Instance{ID: "1"}, zone: zoneB}
		w.nodes["stray"] = poolapi.NodeUse{Job: 9, Kind: model.MachineVM, State: model.NodeReady, Tasks: 1}
		w.nodes["pod"] = poolapi.NodeUse{Job: 9, Kind: model.MachinePod, State: model.NodeReady}
		w.rows["pod"] = store.Machine{Name: "pod", Job: 9, Pool: model.Pool{Kubernetes: &model.KubernetesPool{}}}
		w.crash()
		w.settle()
		w.equal("VMs", []any{len(w.cloud.vms), w.vmsOf(1)}, []any{1, vms})
		w.equal("nodes removed", w.outcomes, map[string]model.Outcome{"stray": provisioner.Requeued})
		w.equal("the pod's row is left to its own loop", w.rows["pod"].Name, "pod")
	})
}

func TestAnOrderThatArrivesAfterItsJobIsForgottenLeaksNoVM(t *testing.T) {
	inWorld(t, func(w *world) {
		w.settle()
		w.submit(1, 1)
		w.cloud.lateOrders = true
		w.beforeCommit = func(poolapi.Update) error {
			w.cloud.latency = 10 * time.Minute // The order that follows this commit is slow.
			return nil
		}
		for len(w.cloud.orders) == 0 {
			w.advance(time.Millisecond)
		}
		w.beforeCommit = nil
		w.cloud.latency = 0
		w.end(1)
		w.crash()
		w.advance(5 * time.Minute)
		w.expectNothingLeft()
		w.advance(10 * time.Minute)
		w.equal("VMs created", w.cloud.created[1], 1)
		w.expectNothingLeft()
	})
}

// The store records the use of a VM only if its row has had its id.
func TestAVMWhoseOrderGotNoAnswerIsKnownBeforeItIsForgotten(t *testing.T) {
	for silence := 5 * time.Second; silence < time.Minute; silence += time.Second {
		inWorld(t, func(w *world) {
			w.settle()
			w.cloud.lostAnswers = 1000
			w.cloud.latency = 700 * time.Millisecond
			w.submit(1, 2)
			w.advance(silence)
			known := map[string]bool{}
			w.afterCommit = func(poolapi.Update) error {
				for name, row := range w.rows {
					if row.InstanceID != "" {
						known[name] = true
					}
				}
				return nil
			}
			w.end(1)
			w.advance(5 * time.Minute)
			w.expectNothingLeft()
			w.equal("VMs created and known", []int{w.cloud.created[1], len(known)}, []int{2, 2})
		})
	}
}

func TestALostVMEndsItsTasksAndIsReplaced(t *testing.T) {
	for name, lose := range map[string]func(vms map[string]fakeVM, name string){
		"vanished": func(vms map[string]fakeVM, name string) { delete(vms, name) },
		"stopped": func(vms map[string]fakeVM, name string) {
			vms[name] = fakeVM{Instance: Instance{ID: vms[name].ID, Stopped: true}, job: 1, zone: zoneA}
		},
		"recreated": func(vms map[string]fakeVM, name string) {
			vms[name] = fakeVM{Instance: Instance{ID: "new"}, job: 1, zone: zoneA}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				lost := w.serving(1)[0]
				lose(w.cloud.vms, lost)
				w.settle()
				_, remains := w.cloud.vms[lost]
				w.equal("the tasks' cause", w.outcomes[lost].Cause, model.CausePreempted)
				w.equal("it remains", remains, false)
				w.equal("VMs", len(w.cloud.vms), 1)
			})
		})
	}
}

func TestAJobStopsBuyingVMsThatEndBeforeTheyJoin(t *testing.T) {
	for cause, wantCreated := range map[model.Cause]int{model.CauseNodeLost: 3, model.CausePreempted: 6} {
		t.Run(string(cause), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.cloud.lossCause = cause
				w.submit(1, 1)
				for range 6 {
					w.settle()
					clear(w.cloud.vms)
				}
				_, failed := w.failures[1]
				w.equal("VMs created", w.cloud.created[1], wantCreated)
				w.equal("failed", failed, cause == model.CauseNodeLost)
			})
		})
	}
}

func TestASetUpThatGoesWrongFailsTheJobWithTheReason(t *testing.T) {
	for name, c := range map[string]struct {
		setup store.Setup
		after time.Duration
		cause model.Cause
		said  string
	}{
		"it never reports":   {store.Setup{}, time.Hour, model.CauseSetupFailed, "did not reach the server within 1h"},
		"a step hangs":       {store.Setup{Step: "docker"}, time.Hour, model.CauseSetupFailed, `"docker" did not end within 1h`},
		"a step fails":       {store.Setup{Step: "disks", Error: "no disk"}, 0, model.CauseSetupFailed, `"disks": no disk`},
		"it keeps rebooting": {store.Setup{Step: "gpu", Reboots: []string{"gpu", "gpu", "gpu", "gpu"}}, 0, model.CauseRebooted, "rebooted 4 times"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.submit(1, 1)
				w.settle()
				w.setups[w.vmsOf(1)[0]] = c.setup
				if c.after > 0 {
					w.advance(c.after - time.Minute)
					w.equal("failures before the timeout", len(w.failures), 0)
				}
				w.advance(2 * time.Minute)
				failure := w.failures[1]
				w.equal("the failure", []any{failure.Outcome.Cause, string(failure.Output)}, []any{c.cause, "Kernel panic"})
				w.contains(failure.Outcome.Detail, c.said, "debian")
				w.expectNothingLeft()
			})
		})
	}
}

func TestASetUpThatFailsBesideAGoodOneIsBadLuck(t *testing.T) {
	inWorld(t, func(w *world) {
		w.submit(1, 2)
		w.settle()
		vms := w.vmsOf(1)
		w.join(vms[0], 1)
		w.setups[vms[1]] = store.Setup{Step: "docker", Error: "no mirror"}
		w.settle()
		w.equal("failures, VMs and VMs created", []int{len(w.failures), len(w.cloud.vms), w.cloud.created[1]}, []int{0, 2, 3})
		w.contains(strings.Join(w.events[1], "\n"), "no mirror. Another VM takes its place.")
	})
}

func TestAVMThatCanStartNoTaskIsNotReplaced(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.serving(1)[0]
		w.nodes[vm] = poolapi.NodeUse{Job: 1, Kind: model.MachineVM, State: model.NodeDrained, Reason: "no cgroup", StartsNothing: true}
		w.settle()
		w.equal("failures, VMs and VMs created", []int{len(w.failures), len(w.cloud.vms), w.cloud.created[1]}, []int{1, 0, 1})
		w.contains(strings.Join(w.events[1], "\n"), "joined but could start no task: no cgroup")
	})
}

func TestASilentVMIsWaitedForAndThenReplaced(t *testing.T) {
	inWorld(t, func(w *world) {
		silent := w.serving(1)[0]
		w.nodes[silent] = poolapi.NodeUse{Job: 1, Kind: model.MachineVM, State: model.NodeNotResponding, Slots: 1}
		w.advance(59 * time.Minute)
		w.equal("VMs created", w.cloud.created[1], 1)
		w.contains(w.blockers[1][0].Message, "may be rebooting")
		w.advance(2 * time.Minute)
		w.equal("VMs and VMs created", []int{len(w.cloud.vms), w.cloud.created[1]}, []int{1, 2})
	})
}
