package state_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func poolWorld(t *testing.T, tasks int) (w *world, job int64) {
	w = newWorld(t)
	w.configure(func(c *model.ClusterConfig) { c.Pools = []model.Pool{{Name: "cloud"}} })
	return w, w.submit(model.Demand{Pool: "cloud", TaskCount: tasks})
}

func TestAPoolsJobAsksForMachinesAndRunsOnlyOnThem(t *testing.T) {
	w, job := poolWorld(t, 3)
	w.node("own", 8)
	equal(t, "the places that it needs", w.machine.PoolView().Needs[0].Tasks, 3)

	starting := poolapi.JobReport{Blockers: []model.Blocker{{Code: model.MachineStarting}}}
	w.apply(state.UpdatePools{Jobs: map[int64]poolapi.JobReport{job: starting}})
	equal(t, "the job", w.job(job).State, model.JobScheduled)
	equal(t, "the reason", w.job(job).Reason, string(model.MachineStarting))

	vm := w.join(newAgent("vm", 2, 1), job)
	use := w.machine.PoolView().Nodes["vm"]
	equal(t, "the machine's tasks and slots, and the job's tasks", []int{use.Tasks, use.Slots, w.job(job).Tasks.Live()}, []int{2, 2, 2})
	equal(t, "the devices that a task shares", len(vm.held[model.AttemptID{Job: job}].Devices), 1)
}

func TestAMachineIsRetiredOnlyWhileItIsIdle(t *testing.T) {
	w, job := poolWorld(t, 1)
	vm := w.join(newAgent("vm", 1, 0), job)
	retire := state.UpdatePools{Retire: []string{"vm", "never-joined"}}
	refused(t, w.try(retire), model.FailedPrecondition, "has been given a task")
	w.run(job, 0, exit(0))
	w.apply(retire)
	contains(t, vm.refusal, "no longer needed")
	equal(t, "the needs", w.machine.PoolView().Needs, nil)
}

func TestTheCloudSaysWhyAMachineWasShutDown(t *testing.T) {
	w, job := poolWorld(t, 1)
	w.join(newAgent("vm", 1, 0), job)
	w.run(job, 0, stopped(model.StopShutdown))
	equal(t, "the attempts before the cloud has spoken", w.attempts(job, 0), []string{"0 RUNNING"})
	preempted := model.Outcome{ExitCode: model.ExitPreempted, Cause: model.CausePreempted}
	w.apply(state.UpdatePools{Gone: map[string]model.Outcome{"vm": preempted}})
	equal(t, "the attempts", w.attempts(job, 0), []string{"0 FAILED PREEMPTED"})
	equal(t, "the stored nodes", len(w.db.nodes), 0)
}

func TestAMachineThatCannotBeSetUpFailsItsJob(t *testing.T) {
	w, job := poolWorld(t, 3)
	failure := &poolapi.Failure{Machine: "vm", Outcome: model.Outcome{Cause: model.CauseSetupFailed}, Output: []byte("no such image")}
	w.apply(state.UpdatePools{Jobs: map[int64]poolapi.JobReport{job: {Failure: failure}}})
	equal(t, "the tasks", w.job(job).Tasks, model.TaskCounts{Failed: 1, Unexecuted: 2})
	equal(t, "the reason", w.job(job).Reason, string(model.CauseSetupFailed))
	equal(t, "the log", string(w.db.logs[0].Chunk.Data), "no such image")
}

func TestAMachineWhoseAgentIsTooOldForItsJobIsReplaced(t *testing.T) {
	w, job := poolWorld(t, 3)
	old := w.join(newAgent("old", 2, 0), job)
	w.start(job, 0)
	delete(old.held, model.AttemptID{Job: job, Task: 1})
	w.job(job).Demand.Features = []model.Feature{model.FeatureLaunch} // A new release adds this as it reads the job.
	w.restart()
	w.connect(old)
	w.run(job, 0, exit(0))
	equal(t, "the tasks", w.job(job).Tasks, model.TaskCounts{Succeeded: 1, Pending: 2})
	equal(t, "whether its pool is to replace it", w.machine.PoolView().Nodes["old"].IsOutOfService(), true)

	replacement := newAgent("new", 2, 0)
	replacement.status.Info.Features = []model.Feature{model.FeatureLaunch}
	equal(t, "the attempts of its replacement", len(w.join(replacement, job).held), 2)
}

func TestAMachineStartsNothingOnlyIfItsJobHasNeverRun(t *testing.T) {
	for name, c := range map[string]struct {
		kind  model.FaultKind
		first model.Outcome
		want  bool
	}{
		"failed launches":        {model.FaultLaunch, stopped(model.StopNodeFault), true},
		"a full disk":            {model.FaultDisk, stopped(model.StopNodeFault), true},
		"an agent that ends":     {model.FaultStopping, stopped(model.StopNodeFault), false},
		"a task that succeeded":  {model.FaultLaunch, exit(0), false},
		"a task that has failed": {model.FaultDisk, exit(1), false},
	} {
		w, job := poolWorld(t, 2)
		vm := w.join(newAgent("vm", 2, 0), job)
		vm.status.Info.Fault = "trouble"
		vm.status.Info.FaultKind = c.kind
		w.send(vm, agentproto.FromAgent{Status: &vm.status})
		w.run(job, 0, c.first)
		equal(t, name+", while a task is left", w.machine.PoolView().Nodes["vm"].StartsNothing, false)
		w.run(job, 1, stopped(model.StopNodeFault))
		equal(t, name, w.machine.PoolView().Nodes["vm"].StartsNothing, c.want)
	}
}
