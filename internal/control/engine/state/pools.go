package state

import (
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
)

// PoolView is what the jobs want of the pools, and how their machines are doing.
func (m *Machine) PoolView() poolapi.View {
	view := poolapi.View{Pools: m.config.Pools, Needs: m.needs(), Nodes: map[string]poolapi.NodeUse{}}
	for _, n := range m.nodes {
		if !n.inPool() || !n.hasReported() {
			continue
		}
		use := poolapi.NodeUse{
			Job: n.Job, Kind: n.Kind, State: n.State, Reason: n.Reason, Tasks: len(n.attempts),
			Reusable: n.isReusable(), Idle: n.Idle != nil, Resetting: n.Reset != "",
		}
		if j := m.jobs[n.Job]; j != nil {
			use.Slots = n.sched.Slots(j.demand())
			use.StartsNothing = n.cannotLaunch() && j.hasOnlyFalseStarts()
		}
		view.Nodes[n.Name] = use
	}
	return view
}

func (n *node) cannotLaunch() bool {
	kind := n.Info.FaultKind
	return n.State == model.NodeDrained && (kind == model.FaultLaunch || kind == model.FaultDisk)
}

// hasOnlyFalseStarts reports whether nodes have failed to launch the job's tasks, and none of them runs or has run to an end.
func (j *job) hasOnlyFalseStarts() bool {
	if j.Tasks.Live()+j.Tasks.Succeeded+j.Tasks.Failed > 0 {
		return false
	}
	hasFailed := slices.ContainsFunc(j.reruns, func(next nextAttempt) bool { return next.retry > 0 })
	return !hasFailed && slices.ContainsFunc(j.reruns, func(next nextAttempt) bool { return next.falseStarts > 0 })
}

// UpdatePools is what the provisioner has decided or learnt. Its Write is the caller's to run.
type UpdatePools poolapi.Update

func (in UpdatePools) apply(m *Machine) error {
	kept := slices.Sorted(maps.Keys(in.Keep))
	for _, name := range slices.Concat(in.Retire, kept) {
		if n := m.nodes[name]; n != nil && len(n.attempts) > 0 {
			return model.FailedPrecondition.Errorf("machine %s has been given a task", name)
		}
	}
	for _, name := range in.Retire {
		if n := m.nodes[name]; n != nil {
			m.removeNode(n, "this machine is no longer needed")
		}
	}
	for _, name := range kept {
		if n := m.nodes[name]; n != nil {
			m.keep(n, in.Keep[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(in.HandOver)) {
		if n := m.nodes[name]; n != nil {
			m.handOver(n, in.HandOver[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(in.Gone)) {
		if n := m.nodes[name]; n != nil {
			m.giveUpAll(n, in.Gone[name])
			m.removeNode(n, "this machine has been given up")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(in.Drain)) {
		if n := m.nodes[name]; n != nil {
			n.DrainReason = in.Drain[name]
			m.markNode(n)
			m.refreshNodeState(n)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(in.Jobs)) {
		if j := m.liveJob(number); j != nil {
			m.takePoolReport(j, in.Jobs[number])
		}
	}
	return nil
}

func (m *Machine) takePoolReport(j *job, report poolapi.JobReport) {
	j.poolReport = report.Blockers
	for _, description := range report.Events {
		m.addRepeatableEvent(j, description)
	}
	for _, image := range report.Images {
		m.pinImage(j, image, "its first pod's node")
	}
	machineIsStarting := slices.ContainsFunc(report.Blockers, func(b model.Blocker) bool { return b.Code == model.MachineStarting })
	if j.State == model.JobQueued && machineIsStarting {
		m.setState(j, model.JobScheduled)
	}
	if report.Failure != nil && j.Tasks.Pending > 0 {
		m.failOnMachine(j, report.Failure)
		return
	}
	m.setStall(j, report.Stall)
}

// failOnMachine records a machine's fault as an attempt of the job's next task, and ends the job.
func (m *Machine) failOnMachine(j *job, f *poolapi.Failure) {
	a := m.takeAttempt(j, model.TaskPending)
	a.Node = f.Machine
	a.Zone = f.Zone
	m.recordEnd(a, model.TaskFailed, f.Outcome, m.now)
	if len(f.Output) > 0 {
		m.addLog(a, 1, &model.LogChunk{Stream: model.Stderr, Time: m.now, Data: f.Output})
	}
	m.abandon(j)
	m.updateJob(j)
}

// poolBlockers returns what the job's pool says, or nothing if no task of the job needs a machine.
func (j *job) poolBlockers() []model.Blocker {
	switch {
	case j.awaitsPoolReport():
		return []model.Blocker{explain.AskingPool(j.demand().Pool)}
	case j.wantsMachine():
		return j.poolReport
	}
	return nil
}

// awaitsPoolReport reports whether the job waits for machines of which its pool has said nothing yet.
func (j *job) awaitsPoolReport() bool { return len(j.poolReport) == 0 && j.wantsMachine() }

// wantsMachine reports whether it is for the job's pool to say why one of its tasks waits.
func (j *job) wantsMachine() bool {
	slots := j.sched.Granted()
	waitsOnlyForLimits := j.stall == nil || j.stall.Slots > slots && len(j.poolReport) == 0
	if !waitsOnlyForLimits {
		slots = j.sched.UngatedSlots()
	}
	return j.Tasks.Pending > 0 && slots > j.Tasks.Live()
}
