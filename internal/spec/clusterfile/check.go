package clusterfile

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	maxHosts  = 100_000 // in all of a file's host lists together
	maxAmount = 1e12
	minWeight = 0.001
	maxWeight = 1e6

	maxMemoryPerCPU = 1 << 20 // in MiB
)

// noAmount marks a quota whose limit was left out, since a limit of 0 is valid.
var noAmount = math.NaN()

// checker finds the mistakes in a decoded file.
type checker struct {
	syntax.Problems
	hosts    int              // the names that the file's host lists have expanded to so far
	owners   map[claim]string // the path of the entry that made each claim
	reserved reservedNodes
}

// claim is something that only one entry may have.
type claim struct{ kind, value string }

func (c *checker) config(config model.ClusterConfig) {
	c.owners = map[claim]string{}
	c.reserved = reservedNodes{}
	each("queues", config.Queues, c.queue)
	each("quotas", config.Quotas, c.quota)
	each("reservations", config.Reservations, c.reservation)
	each("pools", config.Pools, c.pool)
	each("projects", config.Projects, c.project)
	each("issuers", config.Issuers, c.issuer)
	each("topics", config.Topics, c.topic)
}

func each[T any](list string, items []T, check func(at string, item T)) {
	for i, item := range items {
		check(syntax.Index(list, i), item)
	}
}

// claim records that an entry has a value that must be unique. If an earlier entry
// has it already, claim returns that entry's path, and otherwise "".
func (c *checker) claim(entry, kind, value string) string {
	earlier := c.owners[claim{kind, value}]
	if earlier == "" {
		c.owners[claim{kind, value}] = entry
	}
	return earlier
}

func (c *checker) name(entry, kind, name string, form syntax.Form) {
	c.Required(entry+".name", name, form)
	if earlier := c.claim(entry, kind, name); earlier != "" {
		c.Failf(entry+".name", "%s is also the name of %s; merge the two or rename one", syntax.Quote(name), earlier)
	}
}

func (c *checker) queue(at string, q model.Queue) {
	c.name(at, "queue", q.Name, jobspec.QueueForm)
	if q.Default {
		if earlier := c.claim(at, "default queue", ""); earlier != "" {
			c.Failf(at+".default", "%s is the default queue too; only one can be", earlier)
		}
	}
	if q.Weight < minWeight || q.Weight > maxWeight {
		c.Failf(at+".weight", "must be from %g to %.0f, not %g", minWeight, maxWeight, q.Weight)
	}
	for _, key := range slices.Sorted(maps.Keys(q.NodeSelector)) {
		labelAt := syntax.Join(at+".nodeSelector", key)
		c.Required(labelAt, key, jobspec.KeyForm)
		c.Optional(labelAt, q.NodeSelector[key], plainForm)
	}
	if q.MaxPriority != nil {
		c.Between(at+".maxPriority", int64(*q.MaxPriority), 0, model.HighestPriority)
	}
	c.Between(at+".defaultMemoryMibPerCpu", q.DefaultMemoryMiBPerCPU, 0, maxMemoryPerCPU)
	c.hostList(at+".nodes", q.Nodes)
	for _, key := range slices.Sorted(maps.Keys(q.Limits)) {
		limitAt := syntax.Join(at+".limits", key)
		c.amount(limitAt, q.Limits[key], c.measure(limitAt, key, "cpus, memoryMib"))
	}
}

func (c *checker) quota(at string, q model.Quota) {
	c.scope(at, q.Project, q.Location)
	m := c.measure(at+".metric", q.Metric, "CPUS, MEMORY_MIB, a GPU metric such as NVIDIA_L4_GPUS")
	c.amount(at+".limit", q.Limit, m)
	earlier := c.claim(at, "quota", q.Project+"/"+q.Location+"/"+m.Resource)
	if earlier != "" && q.Metric != "" {
		c.Failf(at, "%s limits the same resource in the same project and location; keep one of the two", earlier)
	}
}

func (c *checker) scope(at, project, location string) {
	c.Required(at+".project", project, jobspec.ScopeForm)
	c.Required(at+".location", location, jobspec.ScopeForm)
}

var (
	plainForm = syntax.Form{
		Matches: func(text string) bool {
			return syntax.Placeholder(text) == "" && !strings.ContainsFunc(text, unicode.IsControl)
		},
		Words: "text with no control characters",
	}
	// misspeltResource matches names such as "cpu" and "ram". They would be valid as the
	// name of a device, but a limit on such a device would limit nothing.
	misspeltResource = syntax.Pattern(`(?i)v?cpus?|cpu.?milli|cores?|gpus?|nodes?|ram|mem(ory)?(.?[mg]i?b)?|.*_[cg]pus|nvidia\.com/gpu`, "")
)

func (c *checker) hostList(at, list string) []string {
	if c.hosts > maxHosts {
		return nil
	}
	c.Optional(at, strings.Join(strings.Fields(list), " "), plainForm)
	names, err := hostlist.Expand(list, maxHosts-c.hosts)
	c.hosts += len(names)
	if errors.Is(err, hostlist.ErrTooMany) {
		c.Failf(at, "the file's host lists stand for more than %d names together", maxHosts)
		c.hosts = maxHosts + 1
	} else if err != nil {
		c.Failf(at, `must be a host list such as "gpu[01-02],login": %v`, err)
	}
	return names
}

func (c *checker) measure(at, name, choices string) model.Measure {
	m, known := model.MeasureOf(name)
	isDevice := m.Resource == name && name != model.ResourceMemory
	valid := known
	if known && isDevice {
		valid = jobspec.KeyForm.Matches(name) && !misspeltResource.Matches(name)
	}
	c.Required(at, name, syntax.Form{
		Matches: func(string) bool { return valid },
		Words:   choices + ", or a device's resource such as nvidia-l4",
	})
	return m
}

func (c *checker) amount(at string, amount float64, m model.Measure) {
	switch {
	case math.IsNaN(amount):
		c.Failf(at, "is required: a number, or 0 to allow none")
	case amount < 0 || amount > maxAmount:
		c.Failf(at, "must be from 0 to %.0f, not %g; for no limit, leave the entry out", maxAmount, amount)
	case m.Amount(m.Units(amount)) != amount:
		c.Failf(at, "must be a multiple of %g, not %g", m.Amount(1), amount)
	}
}
