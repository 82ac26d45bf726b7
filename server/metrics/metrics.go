// Package metrics serves /metrics. No label has a value for each job, task or node. It is internal to Candor.
package metrics

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// Metrics are one server's. Those of the cluster come from the leader alone, so that sums over servers are right.
type Metrics struct {
	Timings  engine.Timings
	registry *prometheus.Registry
	answers  *prometheus.CounterVec

	storageAnswers, storageBytes *prometheus.CounterVec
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
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.answers = counter("candor_http_requests_total", "Answers, by their status.", "code")
	m.storageAnswers = counter("candor_storage_requests_total", "Answers of the storage API, by operation and status.", "operation", "code")
	m.storageBytes = counter("candor_storage_bytes_total", "Bytes that the storage API has received in requests, and sent of objects.", "direction")
	return m
}

// Answered counts an answer.
func (m *Metrics) Answered(status int) { m.answers.WithLabelValues(strconv.Itoa(status)).Inc() }

// StorageAnswered counts a call of the storage API.
func (m *Metrics) StorageAnswered(operation string, status int, received, sent int64) {
	m.storageAnswers.WithLabelValues(operation, strconv.Itoa(status)).Inc()
	m.storageBytes.WithLabelValues("received").Add(float64(received))
	m.storageBytes.WithLabelValues("sent").Add(float64(sent))
}

// Observe adds the gauges, which are read at each scrape.
func (m *Metrics) Observe(s *store.Store, e *engine.Engine, machines *provisioner.Reconciler) {
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		g := gauges(out)
		g.set("candor_database_up", "Whether the database answers.", oneIf(s.Ping(ctx) == nil))
		leading := e.Leading()
		g.set("candor_leader", "Whether this server schedules.", oneIf(leading))
		if leading {
			g.jobs(ctx, e)
			g.nodes(ctx, e)
			g.quotas(ctx, e, machines)
			g.backlog(ctx, s)
		}
	}))
}

// Routes declares the route of the metrics.
func (m *Metrics) Routes() []rest.Route {
	handler := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
	scrape := func(r *rest.Request) (any, error) {
		handler.ServeHTTP(r.Writer, r.Request)
		return rest.Written{}, nil
	}
	return []rest.Route{{Operation: "getMetrics", Rule: trust.Monitor, ServedBy: rest.AnyServer, Load: rest.Unlimited, Handler: scrape}}
}
