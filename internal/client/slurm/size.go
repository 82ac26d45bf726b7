package slurm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// maxCount bounds the numbers of tasks, CPUs, devices and nodes.
const maxCount = 100_000

// size is how much the options ask for. A number is 0 where they say nothing.
type size struct {
	nodeCounts                                indexes.Set // those that --nodes allows
	tasks, tasksPerNode, tasksPerGPU          int
	sockets, cores                            int
	cpusPerTask, cpusPerGPU, minCPUs          int
	memoryPerNode, memoryPerCPU, memoryPerGPU int // in MiB
	allMemory, overcommit                     bool
	devices                                   []deviceRequest
}

func divideUp(a, b int) int { return (a + b - 1) / b }

// tasksOn is the job's number of tasks if it has so many nodes, or 0 if the options imply none.
func (z *size) tasksOn(nodes int) int {
	gpus := z.gpus()
	switch {
	case z.tasks > 0:
		return z.tasks
	case z.tasksPerNode > 0:
		return nodes * z.tasksPerNode
	case z.tasksPerGPU > 0:
		return nodes * gpus.perNode * z.tasksPerGPU
	case gpus.perTask > 0:
		return nodes * max(1, gpus.perNode/gpus.perTask)
	case z.sockets+z.cores > 0 && z.cpusPerTask == 0:
		return nodes * max(z.sockets, 1) * max(z.cores, 1)
	}
	return 0
}

// shapeOn divides the job into equal shares. The resources are those that the requests for devices stand for.
func (z *size) shapeOn(nodes int, resources []string) shape {
	s := shape{nodes: nodes, tasks: z.tasksOn(nodes), devices: map[string]int64{}}
	tasks := cmp.Or(z.tasksPerNode, divideUp(max(s.tasks, 1), nodes))
	gpus := 0
	for i, request := range z.devices {
		count := max(request.perNode, divideUp(request.total, nodes), request.perTask*divideUp(s.tasks, nodes))
		s.devices[resources[i]] += int64(count)
		if request.isGPU() {
			gpus += count
		}
	}
	if z.overcommit {
		tasks = 1
	}
	s.cpus = max(tasks*max(z.cpusPerTask, 1), gpus*z.cpusPerGPU, z.minCPUs)
	s.cpus = min(s.cpus, math.MaxInt32) // No node has so many, and the memory must not overflow.
	gpus = min(gpus, math.MaxInt32)
	s.memory = z.memoryPerNode + z.memoryPerCPU*s.cpus + z.memoryPerGPU*gpus
	return s
}

// mostNodes is how many nodes the job can be spread over, as each needs a task or one of its GPUs. It is 0 for any number.
func (z *size) mostNodes() int { return cmp.Or(z.tasks, z.gpus().total) }

// readSize completes what the options have stored, and checks that it goes together.
func (b *submission) readSize() error {
	for _, read := range []func() error{b.checkCounts, b.readLayout, b.readMemory, b.readDevices, b.readNodeCounts, b.matchTasksToGPUs} {
		if err := read(); err != nil {
			return err
		}
	}
	z := &b.size
	if z.tasks > 0 {
		z.tasksPerNode = min(z.tasksPerNode, z.tasks)
	}
	b.CPUsPerTask = z.cpusPerTask
	b.TasksPerNode = z.tasksPerNode
	b.MemoryPerNode = z.memoryPerNode
	b.MemoryPerCPU = z.memoryPerCPU
	b.MemoryPerGPU = z.memoryPerGPU
	return nil
}

const countOptions = `ntasks ntasks-per-node ntasks-per-gpu ntasks-per-core ntasks-per-socket threads-per-core
	sockets-per-node cores-per-socket cpus-per-task cpus-per-gpu mincpus`

func (b *submission) checkCounts() error {
	for name := range strings.FieldsSeq(countOptions) {
		text := b.given.text(name)
		if _, isCount := parseCount(text); b.given.Changed(name) && !isCount {
			b.complain(`Invalid numeric value "%s" for --%s.`, text, name)
			return exit(1)
		}
	}
	return nil
}

func parseCount(text string) (count int, ok bool) {
	count, err := strconv.Atoi(text)
	return count, err == nil && count >= 1 && count <= maxCount
}

var layoutForm = lazyregexp.New(`^(?:\*|(\d{1,4})(?:-\d+)?)(?::(?:\*|(\d{1,4})(?:-\d+)?)(?::[\d*-]+)?)?$`)

// readLayout reads --extra-node-info.
func (b *submission) readLayout() error {
	if b.layout == "" {
		return nil
	}
	parts := layoutForm.FindStringSubmatch(b.layout)
	if parts == nil {
		return invalid("extra-node-info")
	}
	b.size.sockets, _ = strconv.Atoi(parts[1]) // An absent part is 0.
	b.size.cores, _ = strconv.Atoi(parts[2])
	return nil
}

func (b *submission) readMemory() (err error) {
	z := &b.size
	amounts := map[string]*int{"mem": &z.memoryPerNode, "mem-per-cpu": &z.memoryPerCPU, "mem-per-gpu": &z.memoryPerGPU}
	given := 0
	for option, amount := range amounts {
		text := b.given.text(option)
		if text == "" {
			continue
		}
		*amount, err = parseMemory(option, text)
		if err != nil {
			return err
		}
		z.allMemory = *amount == 0
		given++
	}
	if given > 1 {
		return b.conflict("--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive.")
	}
	return nil
}

var memoryForm = lazyregexp.New(`(?i)^(\d{1,9})(?:([KMGT])i?B?)?$`)

// parseMemory reads an amount such as 4G, and rounds it up to MiB.
func parseMemory(option, text string) (int, error) {
	parts := memoryForm.FindStringSubmatch(cmp.Or(text, "0"))
	if parts == nil {
		return 0, invalid(option)
	}
	amount, _ := strconv.Atoi(parts[1]) // The pattern admits only digits.
	unit := strings.ToUpper(cmp.Or(parts[2], "M"))
	kibibytes := amount << (10 * strings.Index("KMGT", unit))
	return min(divideUp(kibibytes, 1024), math.MaxInt32), nil
}

var kiloCount = lazyregexp.New(`\d{1,2}[kK]`)

// readNodeCounts reads --nodes, which is a number, a range, or a list of both.
func (b *submission) readNodeCounts() error {
	if b.nodes == "" {
		return nil
	}
	text := kiloCount.ReplaceAllStringFunc(b.nodes, func(word string) string {
		count, _ := strconv.Atoi(word[:len(word)-1]) // The pattern admits only digits.
		return strconv.Itoa(count * 1024)
	})
	var least, most int
	if found, _ := fmt.Sscanf(text, "%d-%d", &least, &most); found == 2 && most < least {
		return misuse{fmt.Errorf("Maximum node count %d is less than minimum node count %d", most, least)}
	}
	counts, err := indexes.ParseSet(text)
	if err != nil || counts.At(0) < 1 || counts.At(counts.Len()-1) > maxCount {
		return misuse{fmt.Errorf("%q is not a valid node count", b.nodes)}
	}
	z := &b.size
	z.nodeCounts = counts
	if z.tasks > 0 && z.tasks < counts.At(0) {
		b.warn("can't run %d processes on %d nodes, setting nnodes to %[1]d", z.tasks, counts.At(0))
		z.nodeCounts = indexes.Of(z.tasks)
	}
	return nil
}

// allowedCounts lists the numbers of nodes that the job may have, from the smallest. It needs at least so many.
func (z *size) allowedCounts(least int) []int {
	least = max(least, 1)
	if z.tasksPerNode > 0 {
		least = max(least, divideUp(z.tasks, z.tasksPerNode))
	}
	most := cmp.Or(z.mostNodes(), maxCount)
	counts := z.nodeCounts
	switch {
	case counts.Len() > 0:
	case z.mostNodes() == 0 || z.tasks > 0 && z.tasksPerNode > 0:
		counts = indexes.Of(least)
	default:
		counts = indexes.Range(1, most+1)
	}
	return slices.DeleteFunc(slices.Collect(counts.All()), func(count int) bool { return count < least || count > most })
}
