package sched

import (
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// config is the cluster file, arranged for look-up. It holds from one edge of a reservation to the next.
type config struct {
	model.ClusterConfig
	queues        map[string]*queue
	limits        []Limit
	quotasOf      map[scope][]int // indexes of limits
	reservations  []*reservation
	reservationOf map[string]*reservation // by node: the one that holds now, apart from maintenance

	at    int64   // a time at which it holds
	edges []int64 // the later times at which a reservation begins or ends, sorted
}

type queue struct {
	model.Queue
	nodes  map[string]bool // nil for all
	limits []int
}

type scope struct{ project, location string }

func (j *Job) scope() scope { return scope{j.Name.Project, j.Name.Location} }

// Limit is a queue's limit on one resource, or a quota.
type Limit struct {
	model.Measure
	Max   int64 // in the resource's unit
	Queue string
	Quota *model.Quota // set instead of Queue
}

// maxListedNodes is far above what the cluster file's reader lets through.
const maxListedNodes = 1 << 20

func newConfig(cfg model.ClusterConfig, at int64) *config {
	c := &config{ClusterConfig: cfg, at: at, queues: map[string]*queue{}, quotasOf: map[scope][]int{}, reservationOf: map[string]*reservation{}}
	add := func(l Limit, name string, amount float64) int {
		l.Measure, _ = model.MeasureOf(name)
		l.Max = l.Units(amount)
		c.limits = append(c.limits, l)
		return len(c.limits) - 1
	}
	for _, spec := range cfg.Queues {
		q := &queue{Queue: spec, nodes: hostSet(spec.Nodes)}
		for _, name := range slices.Sorted(maps.Keys(spec.Limits)) {
			q.limits = append(q.limits, add(Limit{Queue: spec.Name}, name, spec.Limits[name]))
		}
		c.queues[spec.Name] = q
	}
	for _, q := range cfg.Quotas {
		s := scope{q.Project, q.Location}
		c.quotasOf[s] = append(c.quotasOf[s], add(Limit{Quota: &q}, q.Metric, q.Limit))
	}
	c.addReservations()
	return c
}

func hostSet(list string) map[string]bool {
	if list == "" {
		return nil
	}
	names, _ := hostlist.Expand(list, maxListedNodes) // It was checked when it was applied.
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// removedQueue serves a job that was submitted while its queue was being removed.
var removedQueue = &queue{Queue: model.Queue{State: model.QueueDown, Weight: 1}}

func (c *config) queue(j *Job) *queue { return c.queueNamed(j.Demand.Queue) }

func (c *config) queueNamed(name string) *queue {
	if q := c.queues[name]; q != nil {
		return q
	}
	return removedQueue
}

func (q *queue) isDown() bool { return q.State == model.QueueDown }

func (q *queue) isTooShortFor(j *Job) bool {
	return q.MaxRunDuration != 0 && j.Demand.MaxRunDuration > q.MaxRunDuration
}

func (c *Cluster) queueRefuses(j *Job) bool {
	q := c.config.queue(j)
	return q.isDown() || q.isTooShortFor(j)
}
