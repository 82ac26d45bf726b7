package model

import (
	"slices"
	"time"
)

// ClusterConfig is what a cluster file says, or all that has been applied.
type ClusterConfig struct {
	Queues       []Queue       `json:"queues,omitempty"`
	Quotas       []Quota       `json:"quotas,omitempty"`
	Reservations []Reservation `json:"reservations,omitempty"`
	Pools        []Pool        `json:"pools,omitempty"`
	Projects     []Project     `json:"projects,omitempty"`
	Issuers      []Issuer      `json:"issuers,omitempty"`
	Topics       []Topic       `json:"topics,omitempty"`
	// FairShareHalfLife is the time after which past use counts half. Zero means DefaultFairShareHalfLife.
	FairShareHalfLife Duration `json:"fairShareHalfLife,omitzero"`
}

// Queue returns the queue of a name, or nil.
func (c *ClusterConfig) Queue(name string) *Queue {
	if at := slices.IndexFunc(c.Queues, func(q Queue) bool { return q.Name == name }); at >= 0 {
		return &c.Queues[at]
	}
	return nil
}

// DefaultFairShareHalfLife is long enough that last week's use still counts.
const DefaultFairShareHalfLife = Duration(7 * 24 * time.Hour)

// HighestPriority is the most that Google's API accepts.
const HighestPriority = 99

// DefaultQueue is the queue that exists from the start.
const DefaultQueue = "default"

// QueueState is whether a queue starts jobs. It accepts them either way.
type QueueState string

// The states of a queue.
const (
	QueueUp   QueueState = "up"
	QueueDown QueueState = "down"
)

// Queue is a share of the cluster with rules of its own.
type Queue struct {
	Name    string     `json:"name"`
	Default bool       `json:"default"` // takes the jobs that name no queue
	Hidden  bool       `json:"hidden"`  // listed only on request
	State   QueueState `json:"state"`   // up, if the file says nothing
	Weight  float64    `json:"weight"`  // above 0; 1, if the file says nothing

	// MaxRunDuration is given to tasks that set no limit. A job that asks for more waits.
	MaxRunDuration Duration `json:"maxRunDuration,omitzero"`
	// MaxQueueDuration fails a job that has started nothing after this long.
	MaxQueueDuration Duration `json:"maxQueueDuration,omitzero"`

	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	Nodes        string            `json:"nodes,omitempty"` // a host list, such as gpu[1-4]
	// Limits bound what its tasks hold together. The keys are LimitCPUs,
	// ResourceMemory and the resources of devices.
	Limits map[string]float64 `json:"limits,omitempty"`
	// Preemption lets its jobs stop tasks of lower priority in queues that have it on.
	Preemption bool `json:"preemption"`
	// MaxPriority caps the priority of non-admins' jobs. It is nil for the default, since 0 is valid.
	MaxPriority *int `json:"maxPriority,omitempty"`
	// DefaultMemoryMiBPerCPU sizes the jobs that give no memory.
	DefaultMemoryMiBPerCPU int64 `json:"defaultMemoryMibPerCpu,omitempty"`
}

// PriorityCap is MaxPriority, or its default.
func (q *Queue) PriorityCap() int {
	if q.MaxPriority == nil {
		return HighestPriority
	}
	return *q.MaxPriority
}

// LimitCPUs is the key of a queue's limit on CPUs.
const LimitCPUs = "cpus"

// Quota bounds what a project holds in a location.
type Quota struct {
	Project  string  `json:"project"`  // "default", if the file says nothing
	Location string  `json:"location"` // "local", if the file says nothing
	Metric   string  `json:"metric"`   // one that MeasureOf knows
	Limit    float64 `json:"limit"`
	Hard     bool    `json:"hard"` // holds even with SkipQuotaLabel
}

// SkipQuotaLabel, set to "true" on a job, skips the quotas that are not hard.
const SkipQuotaLabel = "goog-batch-skip-quota-check"

// Reservation keeps own nodes for the jobs of some projects.
type Reservation struct {
	Name     string `json:"name"`
	Project  string `json:"project"`  // "default", if the file says nothing
	Location string `json:"location"` // "local", if the file says nothing
	Nodes    string `json:"nodes"`    // a host list
	// SpecificRequired keeps it for jobs that name it.
	SpecificRequired bool     `json:"specificReservationRequired"`
	SharedWith       []string `json:"sharedWith,omitempty"` // other projects that may use it
	// Maintenance keeps the nodes from every job, whichever other reservation they are in.
	Maintenance bool `json:"maintenance,omitempty"`
	// Without a StartTime it has always held, and without an EndTime it holds for ever.
	StartTime time.Time `json:"startTime,omitzero"`
	EndTime   time.Time `json:"endTime,omitzero"`
}

// Excludes reports whether two reservations must have no node in common.
func (r Reservation) Excludes(other Reservation) bool {
	return !r.Maintenance && !other.Maintenance && !r.endsBy(other.StartTime) && !other.endsBy(r.StartTime)
}

func (r Reservation) endsBy(t time.Time) bool { return !r.EndTime.IsZero() && !r.EndTime.After(t) }

// Pool is a source of machines for the jobs of some locations.
type Pool struct {
	Name      string   `json:"name"`
	Locations []string `json:"locations"`
	GCE       *GCEPool `json:"gce,omitempty"`

	Kubernetes *KubernetesPool `json:"kubernetes,omitempty"`

	// IdleTimeout is how long a VM that has finished its job is kept for the next. If it is zero, none is kept.
	IdleTimeout Duration `json:"idleTimeout,omitzero"`
}

// MaxIdleTimeout bounds what a forgotten VM can cost.
const MaxIdleTimeout = Duration(24 * time.Hour)

// GCEPool is a project of Compute Engine.
type GCEPool struct {
	Project  string   `json:"project"`
	Zones    []string `json:"zones,omitempty"`    // in order of preference; by default, all of the job's region
	Endpoint string   `json:"endpoint,omitempty"` // a URL in place of Google's
}
