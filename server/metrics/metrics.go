// Package metrics is /metrics. No label has a value for each job, task or node. It is internal to Candor.
package metrics

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// Metrics are one server's. Those of the cluster come from the leader alone, so that sums over servers are right.
type Metrics struct {
	Timings  engine.Timings
	registry *prometheus.Registry
	answers  *prometheus.CounterVec
}

// New begins to count.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	seconds := func(name, help string, least float64) func(float64) {
		return promauto.With(m.registry).NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(least, 4, 11)}).Observe
	}
	m.Timings = engine.Timings{
		Pass:   seconds("candor_pass_seconds", "The time of one pass of the scheduler.", 0.00001),
		Commit: seconds("candor_commit_seconds", "The time of one commit of the engine.", 0.0001),
		Start:  seconds("candor_start_latency_seconds", "The time from a job's submission to its first task's start.", 0.005),
	}
	m.answers = promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{Name: "candor_http_requests_total", Help: "Answers, by their status."}, []string{"code"})
	return m
}

// Answered counts an answer.
func (m *Metrics) Answered(status int) { m.answers.WithLabelValues(strconv.Itoa(status)).Inc() }

// Routes serves the metrics.
func (m *Metrics) Routes(router *rest.Router, s *store.Store, e *engine.Engine, machines *provisioner.Reconciler) {
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		g := gauges(out)
		g.set("candor_database_up", "Whether the database answers.", oneIf(s.Ping(ctx) == nil))
		if g.set("candor_leader", "Whether this server schedules.", oneIf(e.Leading())); e.Leading() {
			g.jobs(ctx, e)
			g.nodes(ctx, e)
			g.quotas(ctx, e, machines)
			g.backlog(ctx, s)
		}
	}))
	handler := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
	router.Handle("getMetrics", auth.Monitor, func(r *rest.Request) (any, error) {
		if !r.Caller.SeesAll() {
			return nil, model.PermissionDenied.Errorf("the metrics cover all projects, and this token is for %s alone", r.Caller.Project)
		}
		handler.ServeHTTP(r.Writer, r.Request)
		return rest.Written{}, nil
	})
}

// gauges leave out what cannot be read: candor_leader and candor_database_up say why.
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
	var offered, used, bad float64
	for _, n := range nodes {
		counts[n.State]++
		offered, used = offered+oneIf(n.State == model.NodeReady)*float64(n.CPUMilli), used+float64(n.Used.CPUMilli)
		for _, d := range n.Devices {
			bad += oneIf(!d.Usable())
		}
	}
	for state, count := range counts {
		g.set("candor_nodes", "Nodes, by their state.", count, "state", string(state))
	}
	g.set("candor_cpus_ready", "CPUs of the nodes that take tasks.", offered/1000)
	g.set("candor_cpus_used", "CPUs that tasks hold.", used/1000)
	g.set("candor_devices_unusable", "Devices that are unhealthy or set aside.", bad)
}

// quotas of a cloud come from its last survey, or cost one.
func (g gauges) quotas(ctx context.Context, e *engine.Engine, machines *provisioner.Reconciler) {
	quotas, _ := e.Quotas(ctx)
	ofPools, warnings := machines.Quotas(ctx)
	g.set("candor_pool_warnings", "What could not be read of the pools.", float64(len(warnings)))
	for _, q := range append(quotas, ofPools...) {
		labels := []string{"pool", q.Pool, "project", q.Project, "location", q.Location, "metric", q.Metric}
		if g.set("candor_quota_charged", "What is in use, or reserved and idle.", q.InUse+q.ReservedIdle, labels...); q.Limit != nil {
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
