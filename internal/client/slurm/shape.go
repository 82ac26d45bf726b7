package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxCount bounds the numbers of tasks, CPUs and nodes.
const maxCount = 100_000

// shape is an allocation: so many nodes, each with the same share.
type shape struct {
	nodes, cpus int
	devices     map[string]int64
	selector    map[string]string
}

func divideUp(a, b int) int { return (a + b - 1) / b }

func (b *submission) shape() (s shape, err error) {
	if b.MemoryPerNode, err = parseMemory("mem", b.memory); err != nil {
		return s, err
	}
	if b.MemoryPerCPU, err = parseMemory("mem-per-cpu", b.memoryPerCPU); err != nil {
		return s, err
	}
	if b.memory != "" && b.memoryPerCPU != "" {
		return s, misuse{errors.New("--mem and --mem-per-cpu are mutually exclusive.")}
	} else if b.memory != "" && b.MemoryPerNode == 0 {
		b.warn("--mem=0 reserves no memory, and sets no limit")
	}
	var nodes []*node
	if b.Tasks > 1 && b.nodes == "" || b.gres+b.gpus+b.gpusPerNode+b.Constraint != "" {
		if nodes, err = b.partitionNodes(); err != nil {
			return s, err
		}
	}
	if s.selector, err = selectorOf(b.Constraint, nodes); err != nil {
		return s, err
	}
	nodes = slices.DeleteFunc(nodes, func(n *node) bool { return !n.matches(s.selector) })
	wishes, err := b.wishes(nodes)
	if err != nil {
		return s, err
	}
	if s.nodes, err = b.nodeCount(); s.nodes == 0 && err == nil {
		s.nodes = b.fewestNodes(nodes, wishes)
	}
	if err != nil {
		return s, err
	}
	b.Tasks = cmp.Or(b.Tasks, b.tasksPerNode*s.nodes)
	s.cpus, s.devices = b.share(s.nodes, wishes)
	return s, nil
}

// share is what each of so many nodes must have.
func (b *submission) share(nodes int, wishes []wish) (cpus int, devices map[string]int64) {
	devices = map[string]int64{}
	for _, w := range wishes {
		if devices[w.resource] = int64(w.count); w.shared {
			devices[w.resource] = int64(divideUp(w.count, nodes))
		}
	}
	return divideUp(max(b.Tasks, 1), nodes) * max(b.CPUsPerTask, 1), devices
}

func (b *submission) fewestNodes(nodes []*node, wishes []wish) int {
	most := max(b.Tasks, 1)
	if at := slices.IndexFunc(wishes, func(w wish) bool { return w.shared }); at >= 0 && b.Tasks == 0 {
		most = wishes[at].count
	}
	for count := 1; count <= min(most, len(nodes)); count++ {
		cpus, devices := b.share(count, wishes)
		able := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool {
			return n.cpus() < int64(cpus) || slices.ContainsFunc(wishes, func(w wish) bool { return n.deviceCounts()[w.resource] < devices[w.resource] })
		})
		if len(able) >= count {
			return count
		}
	}
	if len(nodes) > 0 {
		b.warn("no nodes of the partition can hold equal shares of this job, so it will wait; see squeue --why")
	}
	return 1
}

var memoryForm = regexp.MustCompile(`(?i)^(\d{1,9})(?:([KMGT])i?B?)?$`)

// parseMemory gives MiB.
func parseMemory(option, text string) (int, error) {
	parts := memoryForm.FindStringSubmatch(cmp.Or(text, "0"))
	if parts == nil {
		return 0, misuse{fmt.Errorf("Invalid --%s specification", option)}
	}
	amount, _ := strconv.Atoi(parts[1]) // it matched
	return divideUp(amount<<(10*strings.Index("KMGT", strings.ToUpper(cmp.Or(parts[2], "M")))), 1024), nil
}

func (b *submission) partitionNodes() ([]*node, error) {
	c, err := b.cluster()
	if err != nil {
		return nil, err
	} else if p := c.partition(b.partition); p != nil {
		return p.nodes, nil
	}
	return nil, errors.New("candor.queue: there is no such queue")
}

// nodeCount is 0 if the options leave it open.
func (b *submission) nodeCount() (int, error) {
	if b.nodes != "" {
		fewest, _, _ := strings.Cut(b.nodes, "-")
		count, err := strconv.Atoi(fewest)
		switch {
		case err != nil || count < 1 || count > maxCount:
			return 0, misuse{fmt.Errorf("%q is not a valid node count", b.nodes)}
		case b.Tasks > 0 && b.Tasks < count:
			b.warn("can't run %d processes on %d nodes, setting nnodes to %[1]d", b.Tasks, count)
			return b.Tasks, nil
		case b.tasksPerNode > 0 && b.Tasks > count*b.tasksPerNode:
			return 0, errors.New("More processors requested than permitted")
		}
		return count, nil
	}
	if b.tasksPerNode > 0 {
		return divideUp(max(b.Tasks, 1), b.tasksPerNode), nil
	}
	return 0, nil
}

// selectorOf takes a feature for KEY=VALUE, for a label's key, or for its value.
func selectorOf(constraint string, nodes []*node) (map[string]string, error) {
	if strings.ContainsAny(constraint, "|*[(") {
		return nil, errors.New("Candor supports only & in --constraint")
	}
	selector := map[string]string{}
	for feature := range strings.FieldsFuncSeq(constraint, func(r rune) bool { return r == '&' || r == ',' }) {
		if key, value, isPair := strings.Cut(feature, "="); isPair {
			selector[key] = value
			continue
		}
		readings := map[string]bool{}
		for _, n := range nodes {
			for key, value := range n.Labels {
				if value == feature || key == feature && (value == "" || value == "true") {
					readings[key+"="+value], selector[key] = true, value
				}
			}
		}
		if len(readings) == 0 {
			return nil, errors.New("Invalid feature specification")
		} else if len(readings) > 1 {
			return nil, fmt.Errorf("the feature %s could be any of %s; write it so", feature, strings.Join(slices.Sorted(maps.Keys(readings)), ", "))
		}
	}
	return selector, nil
}

var errGres = errors.New("Invalid generic resource (gres) specification")

// wish is for devices on each node or, if they are shared out, on all together.
type wish struct {
	resource string
	count    int
	shared   bool
}

func (b *submission) wishes(nodes []*node) (wanted []wish, err error) {
	offered := map[string]int64{}
	for _, n := range nodes {
		for resource, count := range n.deviceCounts() {
			offered[resource] += count
		}
	}
	for _, option := range []struct {
		text, prefix string
		shared       bool
	}{{b.gres, "", false}, {b.gpusPerNode, "gpu:", false}, {b.gpus, "gpu:", true}} {
		for _, item := range splitList(option.text) {
			if strings.EqualFold(item, "none") {
				continue
			}
			parts := strings.Split(option.prefix+strings.TrimPrefix(strings.TrimPrefix(item, "gres:"), "gres/"), ":")
			count, err := strconv.Atoi(parts[len(parts)-1])
			if err != nil {
				count = 1
			} else {
				parts = parts[:len(parts)-1]
			}
			if count == 0 {
				continue
			}
			resource, err := b.resourceOf(parts, offered)
			if err != nil || count < 0 {
				return nil, cmp.Or(err, errGres)
			}
			wanted = append(wanted, wish{resource, count, option.shared})
		}
	}
	return wanted, nil
}

// resourceOf finds the kind of device that NAME or NAME:TYPE means. A job takes one kind, so of several it gets the commonest.
func (b *submission) resourceOf(parts []string, offered map[string]int64) (string, error) {
	if len(parts) == 0 || len(parts) > 2 {
		return "", errGres
	}
	name, kind := parts[0], strings.ToLower(strings.Join(parts[1:], ""))
	matches := slices.DeleteFunc(gresList(offered), func(g gres) bool {
		return !strings.EqualFold(g.name, name) && g.resource != name && !strings.EqualFold(g.kind, name) || kind != "" && !strings.HasPrefix(strings.ToLower(g.kind)+"-", kind+"-")
	})
	switch exact := slices.IndexFunc(matches, func(g gres) bool { return strings.EqualFold(g.kind, kind) }); {
	case exact >= 0:
		return matches[exact].resource, nil
	case len(matches) == 0:
		return "", errGres
	}
	commonest := slices.MaxFunc(matches, func(a, b gres) int { return cmp.Compare(a.count, b.count) })
	if len(matches) > 1 {
		b.warn("the partition has %s; the job gets %s:%s", strings.Join(mapped(matches, gres.String), ", "), commonest.name, commonest.kind)
	}
	return commonest.resource, nil
}
