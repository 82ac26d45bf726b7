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

// shape is an allocation: a number of nodes, each with the same CPUs and devices.
type shape struct {
	nodes, cpus int
	devices     map[string]int64
	selector    map[string]string
}

func divideUp(a, b int) int { return (a + b - 1) / b }

var errTooManyProcessors = errors.New("More processors requested than permitted")

// shape works out the allocation that the options ask for.
func (b *submission) shape() (shape, error) {
	if err := b.readMemory(); err != nil {
		return shape{}, err
	}
	nodes, err := b.candidateNodes()
	if err != nil {
		return shape{}, err
	}
	selector, err := selectorOf(b.Constraint, nodes)
	if err != nil {
		return shape{}, err
	}
	nodes = slices.DeleteFunc(nodes, func(n *node) bool { return !n.matches(selector) })
	requests, err := b.deviceRequests(nodes)
	if err != nil {
		return shape{}, err
	}
	count, err := b.nodeCount()
	if err != nil {
		return shape{}, err
	}
	if count == 0 {
		count = b.fewestNodes(nodes, requests)
	}
	b.Tasks = cmp.Or(b.Tasks, b.tasksPerNode*count)
	cpus, devices := b.share(count, requests)
	return shape{nodes: count, cpus: cpus, devices: devices, selector: selector}, nil
}

func (b *submission) readMemory() (err error) {
	b.MemoryPerNode, err = parseMemory("mem", b.memory)
	if err != nil {
		return err
	}
	b.MemoryPerCPU, err = parseMemory("mem-per-cpu", b.memoryPerCPU)
	if err != nil {
		return err
	}
	if b.memory != "" && b.memoryPerCPU != "" {
		return misuse{errors.New("--mem and --mem-per-cpu are mutually exclusive.")}
	}
	if b.memory != "" && b.MemoryPerNode == 0 {
		b.warn("--mem=0 reserves no memory, and sets no limit")
	}
	return nil
}

// share is what each node must have, if the job has this many.
func (b *submission) share(nodes int, requests []deviceRequest) (cpus int, devices map[string]int64) {
	devices = map[string]int64{}
	for _, request := range requests {
		count := request.count
		if request.isTotal {
			count = divideUp(count, nodes)
		}
		devices[request.resource] = int64(count)
	}
	return divideUp(max(b.Tasks, 1), nodes) * max(b.CPUsPerTask, 1), devices
}

// fewestNodes is the smallest number of the nodes that could hold equal shares of the job.
func (b *submission) fewestNodes(nodes []*node, requests []deviceRequest) int {
	// Each node needs a task or, without --ntasks, one of the job's GPUs.
	most := max(b.Tasks, 1)
	total := slices.IndexFunc(requests, func(r deviceRequest) bool { return r.isTotal })
	if total >= 0 && b.Tasks == 0 {
		most = requests[total].count
	}
	for count := 1; count <= min(most, len(nodes)); count++ {
		cpus, devices := b.share(count, requests)
		largeEnough := 0
		for _, n := range nodes {
			if canHold(n, cpus, devices) {
				largeEnough++
			}
		}
		if largeEnough >= count {
			return count
		}
	}
	if len(nodes) > 0 {
		b.warn("no nodes of the partition can hold equal shares of this job, so it will wait; see squeue --why")
	}
	return 1
}

func canHold(n *node, cpus int, devices map[string]int64) bool {
	for resource, count := range devices {
		if n.deviceCounts()[resource] < count {
			return false
		}
	}
	return n.cpus() >= int64(cpus)
}

var memoryForm = regexp.MustCompile(`(?i)^(\d{1,9})(?:([KMGT])i?B?)?$`)

// parseMemory reads an amount such as 4G, and rounds it up to MiB.
func parseMemory(option, text string) (int, error) {
	parts := memoryForm.FindStringSubmatch(cmp.Or(text, "0"))
	if parts == nil {
		return 0, misuse{fmt.Errorf("Invalid --%s specification", option)}
	}
	amount, _ := strconv.Atoi(parts[1]) // The pattern admits only digits.
	unit := strings.ToUpper(cmp.Or(parts[2], "M"))
	kibibytes := amount << (10 * strings.Index("KMGT", unit))
	return divideUp(kibibytes, 1024), nil
}

// candidateNodes are the nodes of the job's partition. It spares the request if the shape does not depend on them.
func (b *submission) candidateNodes() ([]*node, error) {
	mustCountNodes := b.Tasks > 1 && b.nodes == ""
	namesDevicesOrFeatures := b.gres+b.gpus+b.gpusPerNode+b.Constraint != ""
	if !mustCountNodes && !namesDevicesOrFeatures {
		return nil, nil
	}
	c, err := b.cluster()
	if err != nil {
		return nil, err
	}
	if p := c.partition(b.partition); p != nil {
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
			return 0, errTooManyProcessors
		}
		return count, nil
	}
	if b.tasksPerNode > 0 {
		return divideUp(max(b.Tasks, 1), b.tasksPerNode), nil
	}
	return 0, nil
}

// selectorOf translates --constraint. A feature may be a whole label as KEY=VALUE, a label's
// value, or the key of a label that is only a flag.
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
				isFlag := value == "" || value == "true"
				if value == feature || key == feature && isFlag {
					readings[key+"="+value] = true
					selector[key] = value
				}
			}
		}
		if len(readings) == 0 {
			return nil, errors.New("Invalid feature specification")
		}
		if len(readings) > 1 {
			return nil, fmt.Errorf("the feature %s could be any of %s; write it so", feature, strings.Join(slices.Sorted(maps.Keys(readings)), ", "))
		}
	}
	return selector, nil
}
