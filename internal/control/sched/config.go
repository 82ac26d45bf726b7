package sched

import (
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// config is the cluster file, arranged for look-up.
type config struct {
	model.ClusterConfig
	queues        map[string]*queue
	limits        []Limit
	quotasOf      map[scope][]int // indexes of limits
	reservations  []*reservation
	reservationOf map[string]*reservation // by node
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

type reservation struct {
	model.Reservation
	access quota.Access
}

// maxListedNodes is far above what the cluster file's reader lets through.
const maxListedNodes = 1 << 20

func newConfig(cfg model.ClusterConfig) *config {
	c := &config{ClusterConfig: cfg, queues: map[string]*queue{}, quotasOf: map[scope][]int{}, reservationOf: map[string]*reservation{}}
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
	for _, spec := range cfg.Reservations {
		r := &reservation{spec, quota.Access{Name: spec.Name, Project: spec.Project, SharedWith: spec.SharedWith, SpecificRequired: spec.SpecificRequired}}
		c.reservations = append(c.reservations, r)
		for node := range hostSet(spec.Nodes) {
			c.reservationOf[node] = r
		}
	}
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

// MissOtherLocation is the miss of a reservation of own nodes in another location.
const MissOtherLocation quota.Miss = "other location"

// miss says why a job may not use the nodes of a reservation. A nil reservation stands for
// the nodes that are in none.
func (r *reservation) miss(j *Job) quota.Miss {
	wanted := j.Demand.Reservation
	switch {
	case r == nil && (wanted == "" || wanted == model.NoReservation):
		return ""
	case r == nil:
		return quota.MissOtherName
	}
	if miss := r.access.Admits(j.Name.Project, wanted); miss != "" || r.Location == j.Name.Location {
		return miss
	}
	return MissOtherLocation
}
