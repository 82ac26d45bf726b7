package engine

import (
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store"
)

// schedule carries out one pass of the scheduler.
func (t *term) schedule() {
	if !t.stirred || t.broken != nil {
		return
	}
	began := time.Now()
	plan := t.cluster.Decide(t.now)
	t.cluster.Apply(plan, t.now)
	t.engine.Timings.Pass(time.Since(began).Seconds())
	t.poolsMoved = t.poolsMoved || len(plan.Grants) > 0

	// A job's hosts are known only once all of its tasks have their places.
	started := make([]*attempt, len(plan.Starts))
	for i, place := range plan.Starts {
		j := t.jobs[place.Job.Number]
		started[i], j.pace.config = t.start(j, t.nodes[place.Node.Name], place), t.config
	}
	for _, a := range started {
		t.assign(a)
	}
	for _, victim := range plan.Victims {
		t.preempt(victim)
	}
	t.assignAhead()
	t.stirred = plan.Again
}

func (t *term) start(j *job, n *node, place *sched.Task) *attempt {
	next := j.takeTask()
	a := &attempt{job: j, node: n, place: place, Attempt: store.Attempt{
		Job: j.Number, NodeIndex: j.hosts.add(n), Barrier: store.NoBarrier, FalseStarts: next.falseStarts,
		Attempt: model.Attempt{
			Task: next.task, Number: next.number, Retry: next.retry, Node: n.Name, Zone: n.Zone,
			Devices: n.freeDevices(j.place.Demand.PerTask.Devices), AssignTime: t.now, State: model.TaskAssigned,
		},
	}}
	a.attach()
	t.moveTask(j, a.Task, model.TaskPending, model.TaskAssigned)
	if j.State == model.JobQueued {
		t.setState(j, model.JobScheduled)
	}
	if j.Tasks.Pending == 0 {
		t.recordWaits(j, nil)
	}
	t.touchJob(j)
	t.touchAttempt(a)
	return a
}

// assign tells a node to run an attempt.
func (t *term) assign(a *attempt) {
	j, d := a.job, &a.job.place.Demand
	order := agentproto.Assignment{
		Attempt: a.ID(), Retry: a.Retry, JobID: j.name().ID, JobUID: j.uid, TaskCount: d.TaskCount, AssignTime: a.AssignTime,
		Pausable: true, NodeIndex: a.NodeIndex, NodeCount: len(j.hosts.list), Hosts: j.hosts.list, Images: j.Images,
	}
	if a.Ahead {
		order.Lanes, _ = a.node.lanes(j)
	}
	for _, id := range a.Devices {
		order.Devices = append(order.Devices, agentproto.Device{ID: id, Resource: a.node.device(id).Resource})
	}
	if a.node.Job != 0 && len(a.Devices) == 0 { // an instance template's GPUs, which its tasks share as on Google
		for _, device := range a.node.Devices {
			order.Devices = append(order.Devices, agentproto.Device{ID: device.ID, Resource: device.Resource})
		}
	}
	orders := t.orders(a.node)
	orders.Assign, orders.TimeLimits = append(orders.Assign, order), append(orders.TimeLimits, t.cluster.TimeLimit(&j.place))
}

func (t *term) preempt(victim sched.Victim) {
	j := t.jobs[victim.Task.Job.Number]
	for _, a := range t.nodes[victim.Task.Node.Name].attempts {
		if a.place == victim.Task {
			a.stopDetail = t.subject(j, false).Preempted(victim.For.Name, victim.For.Demand.Priority)
			t.stop(a, model.StopPreempted)
		}
	}
}
