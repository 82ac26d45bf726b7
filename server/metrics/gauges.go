package metrics

import (
	"cmp"
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/store"
)

// gauges collects the values of one scrape. It leaves out what cannot be read, and
// candor_leader and candor_database_up then say why.
type gauges chan<- prometheus.Metric

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// set takes labels as name, value, name, value.
func (g gauges) set(name, help string, value float64, pairs ...string) {
	labels := prometheus.Labels{}
	for i := 0; i < len(pairs); i += 2 {
		labels[pairs[i]] = pairs[i+1]
	}
	g <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
}

func (g gauges) jobs(ctx context.Context, e *engine.Engine) {
	load, err := e.Load(ctx)
	if err != nil {
		return
	}
	g.set("candor_jobs", "Jobs that have not finished.", float64(load.Jobs))
	g.set("candor_longest_wait_seconds", "The age of the oldest job that waits and is free to start.", load.OldestWaiting.Seconds())
	for code, jobs := range load.Waiting {
		g.set("candor_jobs_waiting", "Jobs with no task on a node, by their chief blocker.", float64(jobs), "blocker", cmp.Or(string(code), "UNREVIEWED"))
	}
	for state, tasks := range map[model.TaskState]int{model.TaskPending: load.Tasks.Pending, model.TaskAssigned: load.Tasks.Assigned, model.TaskRunning: load.Tasks.Running} {
		g.set("candor_tasks", "Tasks that have not finished.", float64(tasks), "state", string(state))
	}
}

func (g gauges) nodes(ctx context.Context, e *engine.Engine) {
	nodes, err := e.Nodes(ctx)
	if err != nil {
		return
	}
	counts := map[model.NodeState]float64{model.NodeReady: 0, model.NodeDraining: 0, model.NodeDrained: 0, model.NodeNotResponding: 0, model.NodeLost: 0, model.NodeStopped: 0}
	var offered, used, unusable float64
	for _, n := range nodes {
		counts[n.State]++
		if n.State == model.NodeReady {
			offered += float64(n.CPUMilli)
		}
		used += float64(n.Used.CPUMilli)
		for _, d := range n.Devices {
			unusable += oneIf(!d.Usable())
		}
	}
	for state, count := range counts {
		g.set("candor_nodes", "Nodes, by their state.", count, "state", string(state))
	}
	g.set("candor_cpus_ready", "CPUs of the nodes that take tasks.", offered/1000)
	g.set("candor_cpus_used", "CPUs that tasks hold.", used/1000)
	g.set("candor_devices_unusable", "Devices that are unhealthy or set aside.", unusable)
}

// quotas reads a cloud's quotas from its last survey. If that is stale, the scrape makes a new one.
func (g gauges) quotas(ctx context.Context, e *engine.Engine, machines *provisioner.Reconciler) {
	quotas, _ := e.Quotas(ctx)
	ofPools, warnings := machines.Quotas(ctx)
	g.set("candor_pool_warnings", "What could not be read of the pools.", float64(len(warnings)))
	for _, q := range append(quotas, ofPools...) {
		labels := []string{"pool", q.Pool, "project", q.Project, "location", q.Location, "metric", q.Metric}
		g.set("candor_quota_charged", "What is in use, or reserved and idle.", q.InUse+q.ReservedIdle, labels...)
		if q.Limit != nil {
			g.set("candor_quota_limit", "The limit of a quota.", *q.Limit, labels...)
		}
	}
}

func (g gauges) backlog(ctx context.Context, s *store.Store) {
	if b, err := s.Backlog(ctx); err == nil {
		g.set("candor_machines", "The VMs and pods that have been ordered.", float64(b.Machines-b.Deleting), "state", "wanted")
		g.set("candor_machines", "The VMs and pods that have been ordered.", float64(b.Deleting), "state", "deleting")
		g.set("candor_notifications_undelivered", "Messages that their receiver has not taken, up to 100,000.", float64(b.Notifications))
	}
}
