package state

import (
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store/record"
)

// saveChangedUseAfter is how soon the fair shares are saved once tasks have started or ended.
const saveChangedUseAfter = 2 * time.Second

// NeedsPass reports whether Schedule may start something.
func (m *Machine) NeedsPass() bool { return m.needsPass }

// Schedule carries out one pass of the scheduler, if one is needed.
func (m *Machine) Schedule(now time.Time) {
	m.setTime(now)
	if m.cluster.UseChangedAfter(m.useSaved) && now.Sub(m.useSaved) >= saveChangedUseAfter {
		m.saveRecentUse()
	}
	if edge := m.cluster.NextEdge(); !edge.IsZero() && edge.Before(m.nextTick) {
		m.nextTick = edge
	}
	if !m.needsPass {
		return
	}
	m.resizeJobs()
	plan := m.cluster.Decide(now)
	m.cluster.Apply(plan, now)
	if len(plan.Grants) > 0 {
		m.turn.PoolsChanged = true
	}
	for _, move := range plan.Moves {
		j := m.jobs[move.Job.Number]
		m.saveDemand(j)
		m.addEvent(j, model.EventOperationalInfo, m.subject(j, false).Moved(move.Queue))
	}

	// An order lists the job's hosts, which are known only once all of its attempts are made.
	made := make([]*attempt, len(plan.Starts))
	for i, slot := range plan.Starts {
		j := m.jobs[slot.Job.Number]
		n := m.nodes[slot.Node.Name]
		m.notePlacement(j, n)
		made[i] = m.newAttempt(j, n, slot)
	}
	for _, a := range made {
		m.orderStart(a)
		if a.job.parts() != nil { // The scheduler has heard only of the tasks that were ready.
			m.updateJob(a.job)
		}
	}
	for _, victim := range plan.Victims {
		m.preempt(victim)
	}
	m.prefetch()
	m.needsPass = plan.Again
}

// newAttempt gives a job's next task to a node.
func (m *Machine) newAttempt(j *job, n *node, slot *sched.Task) *attempt {
	a := m.takeAttempt(j, model.TaskAssigned)
	a.node = n
	a.slot = slot
	a.Node = n.Name
	a.Zone = n.Zone
	a.NodeIndex = j.hostsOf(a.Task).add(n)
	a.Devices = n.freeDevices(a.holds().Devices)
	if j.demand().TakesWholeNodes() {
		a.Reserved = new(a.holds())
	}
	a.attach()
	m.moveTask(j, a.Task, model.TaskPending, model.TaskAssigned)
	if isPrefetched := slot == nil; j.State == model.JobQueued && !isPrefetched { // A node may give that back.
		m.setState(j, model.JobScheduled)
	}
	if j.Tasks.Pending == 0 {
		m.closeWaits(j)
	}
	m.markJob(j)
	m.markAttempt(a)
	return a
}

// holds is what an attempt reserves, which may be more than it has asked for. The caller must not change it.
func (a *attempt) holds() model.Resources {
	switch {
	case a.Reserved != nil:
		return *a.Reserved
	case a.slot != nil:
		return a.slot.Holds()
	}
	return a.job.demand().PerTask
}

// takeAttempt makes the attempt of a job's next task, as yet without a node.
func (m *Machine) takeAttempt(j *job, state model.TaskState) *attempt {
	next := j.takeTask()
	return &attempt{job: j, Attempt: record.Attempt{
		Job:         j.Number,
		Barrier:     record.NoBarrier,
		FalseStarts: next.falseStarts,
		Attempt:     model.Attempt{Task: next.task, Number: next.number, Retry: next.retry, Unstarted: next.unstarted, AssignTime: m.now, State: state},
	}}
}

// orderStart tells a node to run an attempt.
func (m *Machine) orderStart(a *attempt) {
	j := a.job
	placement := Placement{
		Attempt:    a.ID(),
		Retry:      a.Retry,
		Unstarted:  a.Unstarted,
		AssignTime: a.AssignTime,
		Revision:   j.demand().Revision,
		OnlyTask:   j.demand().TaskCount == 1,
		TimeLimit:  m.cluster.TimeLimit(&j.sched),
		NodeKind:   a.node.Kind,
		NodeIndex:  a.NodeIndex,
		Hosts:      j.hostsOf(a.Task).list,
		Devices:    a.visibleDevices(),
		Holds:      a.holds(),
		Images:     j.Images,
	}
	if a.Prefetched {
		placement.Slots, placement.SlotJobs = a.node.sharedSlots(j)
	}
	if j.demand().TakesWholeNodes() && j.demand().Gang > 1 {
		for _, host := range placement.Hosts {
			held := placement.Holds.CPUMilli
			if n := m.nodes[host.Name]; n != nil {
				held = n.Info.CPUMilli
			}
			placement.HostCPUMilli = append(placement.HostCPUMilli, held)
		}
	}
	orders := m.orders(a.node)
	orders.Start = append(orders.Start, placement)
}

// visibleDevices are the attempt's own. On a pool's machine, a task that asked for none sees
// them all: they come from an instance template, and its tasks share them as on Google.
func (a *attempt) visibleDevices() []agentproto.Device {
	var visible []agentproto.Device
	for _, id := range a.Devices {
		visible = append(visible, agentproto.Device{ID: id, Resource: a.node.device(id).Resource})
	}
	if a.node.inPool() && len(a.Devices) == 0 {
		for _, device := range a.node.Devices {
			visible = append(visible, agentproto.Device{ID: device.ID, Resource: device.Resource})
		}
	}
	return visible
}

func (m *Machine) preempt(victim sched.Victim) {
	for _, a := range m.nodes[victim.Task.Node.Name].attempts {
		if a.slot == victim.Task {
			a.stopDetail = m.subject(a.job, false).Preempted(victim.For)
			m.stop(a, model.StopPreempted)
		}
	}
}
