package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// shape is an allocation: a number of nodes, each with the same CPUs, memory and devices.
type shape struct {
	nodes        int
	tasks        int // of the whole job; 0 if the options imply no number
	cpus, memory int
	devices      map[string]int64
	hosts        []*node // those that it could be made of; nil if none are known
}

// hasShareOf reports whether two shapes ask the same of each node.
func (s shape) hasShareOf(other shape) bool {
	return s.cpus == other.cpus && s.memory == other.memory && maps.Equal(s.devices, other.devices)
}

// fitsOn reports whether a node could hold one share, were it empty and in service.
func (s shape) fitsOn(n *node) bool {
	if n.cpus() < int64(s.cpus) || n.MemoryMiB < int64(s.memory) {
		return false
	}
	for resource, count := range s.devices {
		if n.deviceCounts()[resource] < count {
			return false
		}
	}
	return true
}

// share describes what each node needs.
func (s shape) share() string {
	parts := []string{counted(s.cpus, "CPU")}
	if s.memory > 0 {
		parts = append(parts, mebibytes(int64(s.memory))+" of memory")
	}
	return strings.Join(append(parts, mapped(gresList(s.devices), gres.String)...), ", ")
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

// search is a look for the shapes that a job could have.
type search struct {
	*size
	choice *nodeChoice
	counts []int // the numbers of nodes that it may have, from the smallest
	// takesDefault says that the server will give the job its partition's default amount of memory.
	takesDefault bool
}

// in is the search with a partition's defaults.
func (s search) in(p *partition) search {
	if s.takesDefault {
		sized := *s.size
		sized.memoryPerCPU = int(p.DefaultMemoryMiBPerCPU)
		s.size = &sized
	}
	return s
}

// shapesIn lists the shapes that a partition's nodes could hold, from that with the fewest nodes.
func (s search) shapesIn(p *partition) []shape {
	nodes := nodesWhere(p.nodes, s.choice.admits)
	for _, resources := range s.resourceChoices(nodes) {
		if shapes := s.in(p).shapesWith(resources, nodes); shapes != nil {
			return shapes
		}
	}
	return nil
}

func (s search) shapesWith(resources []string, nodes []*node) (shapes []shape) {
	var previous shape
	var largeEnough []*node
	for _, count := range s.counts {
		isRange := s.nodeCounts.Len() > 1
		if count > len(nodes) || len(shapes) > 0 && !isRange {
			break
		}
		candidate := s.shapeOn(count, resources)
		if !candidate.hasShareOf(previous) {
			largeEnough = nodesWhere(nodes, candidate.fitsOn)
		}
		previous = candidate
		candidate.hosts = s.choice.among(largeEnough, count)
		if candidate.hosts != nil {
			shapes = append(shapes, candidate)
		}
	}
	return shapes
}

// holds reports whether a partition could hold a shape.
func (s search) holds(p *partition, wanted shape) bool {
	nodes := nodesWhere(p.nodes, func(n *node) bool { return s.choice.admits(n) && wanted.fitsOn(n) })
	return s.choice.among(nodes, wanted.nodes) != nil
}

// chooseShape divides the job among nodes, and chooses its partitions.
func (b *submission) chooseShape(d *draft, choice *nodeChoice) error {
	s := search{size: &b.size, choice: choice, counts: b.size.allowedCounts(choice.fewest())}
	s.takesDefault = !d.exclusive && !s.allMemory && s.memoryPerNode+s.memoryPerCPU+s.memoryPerGPU == 0
	if len(s.counts) == 0 {
		return reject(errTooManyProcessors, "no number of nodes agrees with all of --nodes, --ntasks, --ntasks-per-node and --constraint")
	}
	needsNodes := len(s.counts) > 1 || len(s.devices) > 0 || s.allMemory || b.testOnly || b.minLimit != ""
	if !needsNodes {
		d.shape = s.shapeOn(s.counts[0], nil)
		if b.fitsAnywhere(d.shape, choice) {
			return nil
		}
	}
	c, err := b.readCluster()
	if err != nil && !needsNodes {
		return nil // The submission waits for the server, and the job then says why it cannot start.
	}
	if err != nil {
		return err
	}
	partitions, err := b.partitionsIn(c)
	if err != nil {
		return err
	}
	if err := b.checkNames(c, choice); err != nil {
		return err
	}
	for _, p := range partitions {
		if shapes := s.shapesIn(p); shapes != nil {
			b.useShapes(d, s, shapes, p, partitions)
			return nil
		}
	}
	d.shape = s.in(partitions[0]).shapeOn(s.counts[0], slices.Concat(s.resourceChoices(partitions[0].nodes), s.resourceChoices(c.nodes))[0])
	return b.refuseIfHopeless(d, s, partitions)
}

// fitsAnywhere reports whether the job is so plain that reading the cluster's nodes would only cost time.
func (b *submission) fitsAnywhere(s shape, choice *nodeChoice) bool {
	namesNodes := len(choice.required)+len(choice.only)+len(choice.excluded) > 0
	return s.nodes == 1 && s.cpus == 1 && s.memory == 0 && !namesNodes && b.Constraint == "" && len(b.partitions) <= 1
}

// partitionsIn finds the partitions that the job names, or else the default one.
func (b *submission) partitionsIn(c *cluster) (found []*partition, err error) {
	names := b.partitions
	if len(names) == 0 {
		names = list{""}
	}
	for _, name := range names {
		p := c.partition(name)
		if p == nil {
			return nil, b.unknownPartition(name)
		}
		if !slices.Contains(found, p) {
			found = append(found, p)
		}
	}
	return found, nil
}

// useShapes gives the job one of the shapes that the first partition could hold.
func (b *submission) useShapes(d *draft, s search, shapes []shape, first *partition, named []*partition) {
	d.shape = shapes[0]
	d.queueLimit = first.MaxRunDuration
	d.queues = []string{first.Name}
	for _, p := range named {
		switch {
		case p == first:
		case p.mayGrow || s.holds(p, d.shape):
			d.queues = append(d.queues, p.Name)
		case s.shapesIn(p) != nil:
			b.warn("the job will not use partition %s, which has no %s with %s", p.Name, counted(d.shape.nodes, "node"), d.shape.share())
		}
	}
	if len(shapes) > 1 && !b.useMinNodes && b.array == "" {
		shortest := *d
		shortest.limit = cmp.Or(d.minLimit, d.limit)
		widest := b.lastThatStarts(&shortest, len(shapes), func(i int) { shortest.shape = shapes[i] })
		d.shape = shapes[max(widest, 0)]
	}
	for _, request := range s.devices {
		kinds := request.kindsOn(nodesWhere(first.nodes, s.choice.admits))
		if len(kinds) > 1 {
			taken := kinds[slices.IndexFunc(kinds, func(g gres) bool { return d.shape.devices[g.resource] > 0 })]
			b.warn("the partition has %s; the job gets %s:%s", strings.Join(mapped(kinds, gres.String), ", "), taken.name, taken.kind)
		}
	}
}

// refuseIfHopeless deals with a job that today's nodes could not hold. It may wait only if others are expected.
func (b *submission) refuseIfHopeless(d *draft, s search, partitions []*partition) error {
	cause := s.whyNotIn(partitions[0], d.shape)
	if slices.ContainsFunc(partitions, func(p *partition) bool { return p.mayGrow }) {
		if len(partitions[0].nodes) > 0 {
			b.warn("%s; it waits for the nodes that have yet to join", cause)
		}
		return nil
	}
	if s.choice.reserved == nil { // Only the server knows whether a pool would make machines for the job.
		check, err := b.check(d.unhindered())
		if err != nil || !slices.ContainsFunc(check.Explanation.Blockers, isMisfit) {
			return err
		}
	}
	nodes := partitions[0].nodes
	leastCPUs := max(s.cpusPerTask, 1) * max(s.tasksPerNode, 1)
	switch {
	case b.testOnly:
	case !slices.ContainsFunc(nodes, shape{cpus: max(leastCPUs, s.minCPUs)}.fitsOn):
		b.complain("CPU count per node can not be satisfied")
	case !slices.ContainsFunc(nodes, shape{memory: cmp.Or(s.memoryPerNode, s.memoryPerCPU)}.fitsOn):
		b.complain("Memory specification can not be satisfied")
	}
	return reject(errNotAvailable, "%s", cause)
}

// isMisfit reports whether a blocker says that the own nodes are too small, too few or of the wrong sort.
func isMisfit(b model.Blocker) bool {
	return slices.Contains([]model.Code{model.NeverFits, model.NodeSelectorMismatch, model.TopologyUnsatisfied, model.GangUnschedulable}, b.Code)
}

// whyNotIn sets what the job needs beside what a partition has.
func (s search) whyNotIn(p *partition, smallest shape) string {
	needs := fmt.Sprintf("the job needs %s with %s", counted(smallest.nodes, "node"), smallest.share())
	if len(s.counts) > 1 {
		needs += ", or more nodes that can hold equal shares of that"
	}
	nodes := nodesWhere(p.nodes, s.choice.admits)
	for _, name := range s.choice.required {
		at := slices.IndexFunc(nodes, func(n *node) bool { return n.Name == name })
		if at < 0 {
			return fmt.Sprintf("the job needs %s, which its partition, reservation or constraint rules out", name)
		}
		if !smallest.fitsOn(nodes[at]) {
			return fmt.Sprintf("%s, and %s has %s", needs, name, largestOf(nodes[at:at+1]).share())
		}
	}
	if len(nodes) == 0 {
		return fmt.Sprintf("the options that choose nodes rule out all of partition %s", p.Name)
	}
	largeEnough := len(nodesWhere(nodes, smallest.fitsOn))
	if largeEnough >= smallest.nodes {
		return fmt.Sprintf("%s, and partition %s has too few that meet its constraint together", needs, p.Name)
	}
	if largeEnough > 0 && largeEnough < len(nodes) {
		return fmt.Sprintf("%s, and partition %s has only %s that large", needs, p.Name, counted(largeEnough, "node"))
	}
	return fmt.Sprintf("%s; partition %s has %s that it may use, with at most %s", needs, p.Name, counted(len(nodes), "node"), largestOf(nodes).share())
}

// largestOf is the most of each resource that any of the nodes has.
func largestOf(nodes []*node) shape {
	most := shape{devices: map[string]int64{}}
	for _, n := range nodes {
		most.cpus = max(most.cpus, int(n.cpus()))
		most.memory = max(most.memory, int(n.MemoryMiB))
		for resource, count := range n.deviceCounts() {
			most.devices[resource] = max(most.devices[resource], count)
		}
	}
	return most
}
