package sched

import (
	"cmp"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
)

type reservation struct {
	model.Reservation
	access     quota.Access
	nodes      map[string]bool
	start, end int64 // The end may be never.
	// isTimed says that it has yet to begin or to end, or is for maintenance. Whether it bears on
	// a task then depends on when the task runs.
	isTimed bool
}

func (c *config) addReservations() {
	for _, spec := range c.Reservations {
		r := &reservation{
			Reservation: spec, nodes: hostSet(spec.Nodes), start: nanos(spec.StartTime), end: nanos(spec.EndTime),
			access: quota.Access{Name: spec.Name, Project: spec.Project, SharedWith: spec.SharedWith, SpecificRequired: spec.SpecificRequired},
		}
		if spec.EndTime.IsZero() || r.end == lastNano {
			r.end = never
		}
		r.isTimed = r.end > c.at && (r.Maintenance || r.start > c.at || r.end != never)
		c.reservations = append(c.reservations, r)
		for _, edge := range []int64{r.start, r.end} {
			if edge > c.at && edge < lastNano {
				c.edges = append(c.edges, edge)
			}
		}
		if r.isChargedAt(c.at) {
			for node := range r.nodes {
				c.reservationOf[node] = r
			}
		}
	}
	slices.Sort(c.edges)
	c.edges = slices.Compact(c.edges)
}

func (r *reservation) holdsAt(at int64) bool { return r.start <= at && at < r.end }

// isChargedAt reports whether its nodes are a project's at a time, and so count against that project's quotas.
func (r *reservation) isChargedAt(at int64) bool { return !r.Maintenance && r.holdsAt(at) }

// These are the misses that only own nodes have.
const (
	MissOtherLocation quota.Miss = "other location"
	MissMaintenance   quota.Miss = "maintenance"
	MissEnded         quota.Miss = "ended"
)

// miss says why a job may not use the nodes of a reservation. A nil reservation stands for
// the nodes that are in none.
func (r *reservation) miss(j *Job) quota.Miss {
	switch {
	case r == nil && !j.namesReservation():
		return ""
	case r == nil:
		return quota.MissOtherName
	case r.Maintenance:
		return MissMaintenance
	}
	if miss := r.access.Admits(j.Name.Project, j.Demand.Reservation); miss != "" || r.Location == j.Name.Location {
		return miss
	}
	return MissOtherLocation
}

func (j *Job) namesReservation() bool {
	return j.Demand.Reservation != "" && j.Demand.Reservation != model.NoReservation
}

// nextEdge is the first time after a given one at which a reservation begins or ends, or never.
func (c *config) nextEdge(after int64) int64 {
	at, isEdge := slices.BinarySearch(c.edges, after)
	if isEdge {
		at++
	}
	if at == len(c.edges) {
		return never
	}
	return c.edges[at]
}

// hasEdgeBetween reports whether a reservation begins or ends after the earlier of two times, and by the later.
func (c *config) hasEdgeBetween(a, b int64) bool {
	return len(c.edges) > 0 && c.nextEdge(min(a, b)) <= min(max(a, b), lastNano)
}

// NextEdge is when SetTime will next have something to do. It is zero for never.
func (c *Cluster) NextEdge() time.Time {
	if len(c.config.edges) == 0 {
		return time.Time{}
	}
	return time.Unix(0, c.config.edges[0])
}

// SetTime begins and ends the reservations whose time has come, and reports whether there were any.
// Call it whenever the time has moved on, before any other method.
func (c *Cluster) SetTime(now time.Time) bool {
	if c.config.nextEdge(c.config.at) > nanos(now) {
		return false
	}
	c.Configure(c.config.ClusterConfig, now)
	return true
}

// addCalendars lists each node's timed reservations, the earliest first.
func (l *layout) addCalendars(cfg *config) {
	l.calendar = make([][]*reservation, len(l.nodes))
	byStart := slices.SortedStableFunc(slices.Values(cfg.reservations), func(a, b *reservation) int { return cmp.Compare(a.start, b.start) })
	for _, r := range byStart {
		for i, n := range l.nodes {
			if r.end <= cfg.at || !r.nodes[n.Name] {
				continue
			}
			l.reserved.add(r.Name, n.size(true), 1)
			if r.isTimed {
				l.calendar[i] = append(l.calendar[i], r)
			}
		}
	}
}
