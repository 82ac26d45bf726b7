package clusterfile

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// kind is one of the lists of a cluster file.
type kind interface {
	merge(into, file *model.ClusterConfig) []model.ConfigChange
	remove(from *model.ClusterConfig, kind, name string) bool
}

var kinds = []kind{
	listOf[model.Queue]{
		kind: "queue",
		in:   func(c *model.ClusterConfig) *[]model.Queue { return &c.Queues },
		name: func(q model.Queue) string { return q.Name },
	},
	listOf[model.Quota]{
		kind:     "quota",
		in:       func(c *model.ClusterConfig) *[]model.Quota { return &c.Quotas },
		name:     func(q model.Quota) string { return q.Project + "/" + q.Location + "/" + q.Metric },
		identity: quotaIdentity,
	},
	listOf[model.Reservation]{
		kind: "reservation",
		in:   func(c *model.ClusterConfig) *[]model.Reservation { return &c.Reservations },
		name: func(r model.Reservation) string { return r.Name },
	},
	listOf[model.Pool]{
		kind: "pool",
		in:   func(c *model.ClusterConfig) *[]model.Pool { return &c.Pools },
		name: func(p model.Pool) string { return p.Name },
	},
	listOf[model.Project]{
		kind: "project",
		in:   func(c *model.ClusterConfig) *[]model.Project { return &c.Projects },
		name: func(p model.Project) string { return p.Name },
	},
	listOf[model.Issuer]{
		kind: "issuer",
		in:   func(c *model.ClusterConfig) *[]model.Issuer { return &c.Issuers },
		name: func(i model.Issuer) string { return i.Name },
	},
	listOf[model.Topic]{
		kind: "topic",
		in:   func(c *model.ClusterConfig) *[]model.Topic { return &c.Topics },
		name: func(t model.Topic) string { return t.Name },
	},
}

// quotaIdentity goes by the resource, because two metrics may name the same one and are then the same quota.
func quotaIdentity(q model.Quota) string {
	m, _ := model.MeasureOf(q.Metric)
	return q.Project + "/" + q.Location + "/" + m.Resource
}

// listOf implements kind for entries of type T.
type listOf[T any] struct {
	kind     string
	in       func(*model.ClusterConfig) *[]T // finds the list in a configuration
	name     func(T) string
	identity func(T) string // says which entry a new one replaces; nil means the name
}

func (l listOf[T]) merge(into, file *model.ClusterConfig) (changes []model.ConfigChange) {
	if l.identity == nil {
		l.identity = l.name
	}
	entries := slices.Clone(*l.in(into))
	index := map[string]int{}
	for i, entry := range entries {
		index[l.identity(entry)] = i
	}
	for _, entry := range *l.in(file) {
		action := model.ActionUnchanged
		switch at, exists := index[l.identity(entry)]; {
		case !exists:
			entries = append(entries, entry)
			action = model.ActionCreated
		case storedForm(entries[at]) != storedForm(entry):
			entries[at] = entry
			action = model.ActionUpdated
		}
		changes = append(changes, model.ConfigChange{Kind: l.kind, Name: l.name(entry), Action: action})
	}
	*l.in(into) = entries
	return changes
}

// storedForm returns an entry as JSON. Entries are compared in this form, in which
// an empty list equals an absent one.
func storedForm(entry any) string {
	text, _ := json.Marshal(entry) // A checked entry always encodes.
	return string(text)
}

func (l listOf[T]) remove(from *model.ClusterConfig, kind, name string) bool {
	entries := *l.in(from)
	*l.in(from) = slices.DeleteFunc(slices.Clone(entries), func(entry T) bool { return kind == l.kind && l.name(entry) == name })
	return len(*l.in(from)) < len(entries)
}

// Merge replaces the entries that a file names, and leaves the rest. One queue
// is always the default: it stays so until the file makes another the default.
// Neither argument is changed.
func Merge(current, file model.ClusterConfig) (merged model.ClusterConfig, changes []model.ConfigChange, err error) {
	chosen := DefaultQueue(file)
	if chosen == "" {
		chosen = DefaultQueue(current)
	}
	file.Queues = withDefault(file.Queues, chosen)
	merged = current
	changes = []model.ConfigChange{}
	for _, k := range kinds {
		changes = append(changes, k.merge(&merged, &file)...)
	}
	merged.Queues = withDefault(merged.Queues, chosen)
	if file.FairShareHalfLife != 0 {
		change := model.ConfigChange{Kind: "setting", Name: "fairShareHalfLife", Action: model.ActionUpdated}
		if file.FairShareHalfLife == current.FairShareHalfLife {
			change.Action = model.ActionUnchanged
		}
		merged.FairShareHalfLife = file.FairShareHalfLife
		changes = append(changes, change)
	}
	return merged, changes, errors.Join(overlappingReservations(merged), overlappingPools(merged))
}

// DefaultQueue returns the name of the queue that takes the jobs which name none.
func DefaultQueue(config model.ClusterConfig) string {
	if at := slices.IndexFunc(config.Queues, func(q model.Queue) bool { return q.Default }); at >= 0 {
		return config.Queues[at].Name
	}
	return ""
}

func withDefault(queues []model.Queue, name string) []model.Queue {
	queues = slices.Clone(queues)
	for i := range queues {
		queues[i].Default = queues[i].Name == name
	}
	return queues
}

func overlappingPools(config model.ClusterConfig) error {
	owners := map[string]string{}
	for _, p := range config.Pools {
		for _, location := range p.Locations {
			if other := owners[location]; other != "" {
				return model.FailedPrecondition.Errorf("pools: %s and %s would both serve the location %s; only one can", other, p.Name, location)
			}
			owners[location] = p.Name
		}
	}
	return nil
}

// Remove leaves out one entry. Its argument is not changed.
func Remove(config model.ClusterConfig, kind, name string) (model.ClusterConfig, error) {
	if kind == "queue" && name == DefaultQueue(config) {
		return config, model.FailedPrecondition.Errorf("queue %s is the default; make another the default first", name)
	}
	for _, k := range kinds {
		if k.remove(&config, kind, name) {
			return config, nil
		}
	}
	return config, model.NotFound.Errorf("%s %q was not found", kind, name)
}
