package sched

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/candor-batch/candor/internal/model"
)

// apply makes some fixes in the trial. It copies whatever it changes, so the real cluster stays as it is.
func (t *trial) apply(fixes []Fix) {
	c := &t.cluster
	cfg := c.config.ClusterConfig
	cfg.Queues = slices.Clone(cfg.Queues)
	cfg.Quotas = slices.Clone(cfg.Quotas)
	cfg.Reservations = slices.Clone(cfg.Reservations)
	c.nodes = slices.Clone(c.nodes)
	for _, f := range fixes {
		switch {
		case f.Kind == Release:
			t.job.Held = false
		case f.ChangesJob():
			t.changeJob(f)
		case f.Kind < ResumeNode:
			t.changeConfig(&cfg, f)
		case f.Kind != JoinNodes:
			t.changeNode(f)
		}
	}
	if slices.ContainsFunc(fixes, func(f Fix) bool { return f.Kind != Release && !f.ChangesJob() }) {
		c.config = newConfig(cfg, c.config.at)
		c.cached = nil
	}
	c.prepare(&t.job)
	for _, f := range fixes {
		if f.Kind == JoinNodes {
			t.joinNodes(f)
		}
	}
	if slices.ContainsFunc(fixes, func(f Fix) bool { return f.Kind == ShareReservation || f.Kind == RemoveReservation }) {
		c.use = newLedger()
		c.preemptible = [maxPriority + 1]int{}
		c.recount(+1)
		for _, j := range c.jobs {
			c.use.grant(j, j.granted)
		}
	}
}

// changeJob updates the trial's job, which keeps its place in line, or turns it into a new one that has no tasks yet.
func (t *trial) changeJob(f Fix) {
	j := &t.job
	if f.Resubmits() {
		j.Number = newest
		j.forgetTasks()
		j.granted = 0
		t.cluster.departures++ // The old job is cancelled.
	}
	d := &j.Demand
	switch f.Kind {
	case LowerRequest:
		d.PerTask = d.PerTask.Clone()
		d.PerTask.Set(f.Key, f.To)
	case ShortenRun:
		d.MaxRunDuration = model.Duration(f.To)
	case MoveToQueue:
		d.Queue = f.Name
		d.OtherQueues = nil
		j.granted = 0 // The new queue's limits must allow its slots too.
	case DropSelector:
		d.NodeSelector = without(d.NodeSelector, f.Key)
		if f.Key == "" {
			d.ExcludeNodes = nil
		}
	case DropNodes:
		d.Nodes = nil
	case DropRequiredNodes:
		d.RequiredNodes = nil
	case DropConstraint:
		d.Constraint = ""
	case DropExclusive:
		d.Exclusive = false
	case DropTopology:
		d.TopologyKey = ""
	case UseReservation:
		d.Reservation = f.Name
	case DropDependency:
		j.Awaits = slices.DeleteFunc(slices.Clone(j.Awaits), func(a Await) bool { return a.Job == f.Name && a.Result != "" })
	}
}

func without(labels map[string]string, key string) map[string]string {
	labels = maps.Clone(labels)
	delete(labels, key)
	return labels
}

func (t *trial) changeConfig(cfg *model.ClusterConfig, f Fix) {
	queue := func() *model.Queue {
		at := slices.IndexFunc(cfg.Queues, func(q model.Queue) bool { return q.Name == f.Name })
		if at < 0 {
			at = len(cfg.Queues)
			cfg.Queues = append(cfg.Queues, model.Queue{Name: f.Name, Weight: 1})
		}
		return &cfg.Queues[at]
	}
	isNamed := func(r model.Reservation) bool { return r.Name == f.Name }
	switch f.Kind {
	case OpenQueue:
		queue().State = model.QueueUp
	case RaiseQueueLimit:
		measure, _ := model.MeasureOf(f.Key)
		q := queue()
		q.Limits = maps.Clone(q.Limits)
		q.Limits[f.Key] = measure.Amount(f.To)
	case DropQueueRule:
		q := queue()
		q.NodeSelector = without(q.NodeSelector, f.Key)
		if f.Key == "" {
			q.Nodes = ""
		}
	case RaiseQuota:
		measure, _ := model.MeasureOf(f.Name)
		for i, q := range cfg.Quotas {
			if (scope{q.Project, q.Location}) == t.job.scope() && q.Metric == f.Name {
				cfg.Quotas[i].Limit = measure.Amount(f.To)
			}
		}
	case ShareReservation:
		r := &cfg.Reservations[slices.IndexFunc(cfg.Reservations, isNamed)]
		r.SharedWith = append(slices.Clone(r.SharedWith), t.job.Name.Project)
	case RemoveReservation:
		cfg.Reservations = slices.DeleteFunc(cfg.Reservations, isNamed)
	}
}

func (t *trial) changeNode(f Fix) {
	at := slices.IndexFunc(t.cluster.nodes, func(n *Node) bool { return n.Name == f.Name })
	if at < 0 { // It is a node that another fix would add.
		return
	}
	n := *t.cluster.nodes[at]
	t.cluster.nodes[at] = &n
	switch f.Kind {
	case ClearDevice:
		n.Devices = slices.Clone(n.Devices)
		d := &n.Devices[slices.IndexFunc(n.Devices, func(d model.Device) bool { return d.ID == f.Key })]
		d.Healthy = true
		d.SetAside = false
	case AddFeature:
		n.Info.Features = append(slices.Clone(n.Info.Features), model.Feature(f.Key))
	case RaiseMaxTasks:
		n.Info.MaxTasks = 0
	default:
		n.reopen(f.Kind)
	}
}

// reopen takes away one of the reasons for which a node takes no tasks. One that an admin has
// drained may have a full disk as well.
func (n *Node) reopen(by FixKind) {
	switch {
	case by == FreeDisk && n.Reason != n.Info.Fault:
		n.Info.FaultKind = ""
	case by == ResumeNode && n.Info.FaultKind == model.FaultDisk:
		n.Reason = n.Info.Fault
	default:
		n.State = model.NodeReady
		n.Paused = false
	}
}

// mostJoinedDevices keeps the trial of an absurd request small. Such a trial then fails.
const mostJoinedDevices = 1024

// joinNodes adds nodes that hold one of the job's tasks each.
func (t *trial) joinNodes(f Fix) {
	d, c := &t.job.Demand, &t.cluster
	like := Node{State: model.NodeReady, Info: model.NodeInfo{
		CPUMilli: d.PerTask.CPUMilli, MemoryMiB: d.PerTask.MemoryMiB, Features: d.Features, Labels: map[string]string{},
	}}
	if d.TopologyKey != "" {
		like.Info.Labels[d.TopologyKey] = cmp.Or(f.Key, "new")
	}
	maps.Copy(like.Info.Labels, c.config.queue(&t.job).NodeSelector)
	maps.Copy(like.Info.Labels, d.NodeSelector)
	for resource, count := range d.PerTask.Devices {
		for range min(count, mostJoinedDevices) {
			like.Devices = append(like.Devices, model.Device{DeviceReport: model.DeviceReport{Resource: resource, Healthy: true}})
		}
	}
	for range f.To {
		n := like
		n.index = len(c.nodes)
		n.Name = "new-node-" + strconv.Itoa(n.index)
		c.nodes = append(c.nodes, &n)
	}
}
