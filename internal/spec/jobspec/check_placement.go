package jobspec

import (
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/constraint"
	"github.com/candor-batch/candor/internal/spec/gpus"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	maxListedNodes = 10_000
	maxOtherQueues = 32
)

// placement checks the options that choose a job's nodes and queues.
func (c *checker) placement(o *Options) {
	for _, resource := range sortedKeys(o.Devices) {
		at := "candor.devices" + syntax.PathKey(resource)
		if resource == model.ResourceCPU || resource == model.ResourceMemory {
			c.Failf(at, "is no device; move it to %s.computeResource", specPath)
		}
		c.Required(at, resource, KeyForm)
		c.Between(at, o.Devices[resource], 1, gpus.MaxDevices)
	}
	for _, key := range sortedKeys(o.NodeSelector) {
		at := "candor.nodeSelector" + syntax.PathKey(key)
		c.Required(at, key, KeyForm)
		if fault := textFault(o.NodeSelector[key], ""); fault != "" {
			c.Failf(at, "%s", fault)
		}
	}
	c.Optional("candor.topologyKey", o.TopologyKey, KeyForm)
	if _, err := constraint.Parse(o.Constraint); err != nil {
		c.Failf("candor.constraint", "must be an expression over labels, such as (a100|h100)&ib: %v", err)
	}
	c.nodeLists(o)
	if len(o.OtherQueues) > maxOtherQueues {
		c.Failf("candor.otherQueues", "has %d entries; the limit is %d", len(o.OtherQueues), maxOtherQueues)
	}
	for i, queue := range o.OtherQueues {
		c.Required(syntax.Index("candor.otherQueues", i), queue, QueueForm)
	}
}

func (c *checker) nodeLists(o *Options) {
	excluded := c.hostList("candor.excludeNodes", o.ExcludeNodes)
	allowed := c.hostList("candor.nodes", o.Nodes)
	for _, node := range c.hostList("candor.requiredNodes", o.RequiredNodes) {
		_, isExcluded := slices.BinarySearch(excluded, node)
		_, isAllowed := slices.BinarySearch(allowed, node)
		if isExcluded || len(allowed) > 0 && !isAllowed {
			c.Failf("candor.requiredNodes", "has %s, which nodes or excludeNodes rules out", syntax.Quote(node))
			return
		}
	}
}

// hostList checks a list, and returns its names in order.
func (c *checker) hostList(at, list string) []string {
	if fault := textFault(list, ""); fault != "" {
		c.Failf(at, "%s", fault)
	}
	names, err := hostlist.Expand(list, maxListedNodes)
	if err != nil {
		c.Failf(at, "must be a host list such as node[3-4],gpu1: %v", err)
	}
	return sortedSet(names)
}

// expand returns the names of a list that has been checked, in order.
func expand(list string) []string {
	names, _ := hostlist.Expand(list, maxListedNodes)
	return sortedSet(names)
}

// gangs checks what depends on how many tasks start together.
func (c *checker) gangs(j *Job, o *Options) {
	if c.LostWithin("taskGroups") {
		return
	}
	g := j.group()
	c.Between("candor.gangSize", o.GangSize, 0, maxTasks)
	switch {
	case o.GangSize <= 0:
	case o.MinAvailable > 0:
		c.Failf("candor.gangSize", "cannot stand beside minAvailable; keep one of the two")
	case g.GetTaskCount()%o.GangSize != 0:
		c.Failf("candor.gangSize", "is %d, so taskCount must be a multiple of that, and not %d", o.GangSize, g.GetTaskCount())
	case o.GangSize > atOnce(g):
		c.Failf("candor.gangSize", "is %d, but parallelism lets only %d tasks run at once, so the job could never start", o.GangSize, atOnce(g))
	}
	together := max(1, j.gang(o))
	if required := len(expand(o.RequiredNodes)); required > together {
		c.Failf("candor.requiredNodes", "has %d nodes, but the job's tasks start %d at a time; to choose among nodes, use candor.nodes", required, together)
	}
	expression, _ := constraint.Parse(o.Constraint) // placement has reported a bad one.
	for _, count := range expression.Counts {
		if count.Nodes > together {
			c.Failf("candor.constraint", "asks for %d nodes with %s, but the job's tasks start %d at a time", count.Nodes, count.Term, together)
		}
	}
}
