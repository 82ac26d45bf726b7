package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

func (j *job) nodes() (names []string) {
	for _, a := range j.attempts {
		names = append(names, a.Node)
	}
	slices.SortFunc(names, hostlist.Compare)
	return slices.Compact(names)
}

func (j *job) nodeList() string { return hostlist.Fold(j.nodes()) }

// batchHost is the node of the first task.
func (j *job) batchHost() string {
	if len(j.attempts) == 0 {
		return ""
	}
	return slices.MinFunc(j.attempts, byTask).Node
}

// shares is how many of Candor's tasks the job is made of.
func (j *job) shares() int64 {
	if j.elements != nil {
		return int64(j.partSize())
	}
	return int64(j.TaskCount)
}

func (j *job) nodeCount() int64 {
	switch {
	case len(j.attempts) > 0:
		return int64(len(j.nodes()))
	case j.partSize() > 1:
		return j.shares()
	case j.TasksPerNode > 0:
		return (j.shares() + int64(j.TasksPerNode) - 1) / int64(j.TasksPerNode)
	}
	return 1
}

func wholeCPUs(milli int64) int64 { return (milli + 999) / 1000 }

// cpus is what the job holds, which on exclusive nodes is more than it asked for.
func (j *job) cpus() int64 {
	milli := j.CPUMilli * j.shares()
	for i := range j.attempts {
		milli += j.milliHeldBy(&j.attempts[i]) - j.CPUMilli
	}
	return wholeCPUs(milli)
}

func (j *job) milliHeldBy(a *model.Attempt) int64 {
	if a.Reserved != nil {
		return a.Reserved.CPUMilli
	}
	return j.CPUMilli
}

func (j *job) cpusRequested() int64 { return wholeCPUs(j.CPUMilli * j.shares()) }

func (j *job) cpusPerTask() int64 {
	if j.isFromSbatch() {
		return int64(max(1, j.Slurm.CPUsPerTask))
	}
	return wholeCPUs(j.CPUMilli)
}

func (j *job) taskCount() int64 { return cmp.Or(int64(j.Slurm.Tasks), j.shares()) }

// memory is the MiB that were asked for each node or for each CPU, or 0 if none were.
func (j *job) memory() int64 {
	if j.isFromSbatch() {
		return int64(j.Slurm.MemoryPerNode + j.Slurm.MemoryPerCPU)
	}
	if j.Defaults.Memory {
		return 0
	}
	return j.MemoryMiB
}

// mebibytes writes an amount in the largest unit in which it is a multiple of a half, as Slurm does.
func mebibytes(mib int64) string {
	value := float64(mib)
	units := "MGTP"
	for len(units) > 1 && value >= 1024 && int64(value)%512 == 0 {
		value /= 1024
		units = units[1:]
	}
	switch {
	case mib == 0:
		return "0"
	case value != float64(int64(value)):
		return fmt.Sprintf("%.2f%c", value, units[0])
	}
	return fmt.Sprintf("%.0f%c", value, units[0])
}

func (j *job) devices() (all []gres) {
	for _, pair := range splitList(j.Devices) {
		resource, count, _ := strings.Cut(pair, "=")
		n, _ := strconv.ParseInt(count, 10, 64) // the server wrote it
		all = append(all, gresOf(resource, n))
	}
	return all
}

func (j *job) devicesRequested() map[string]int64 {
	counts := map[string]int64{}
	for _, g := range j.devices() {
		counts[g.resource] = g.count * j.shares()
	}
	return counts
}

// devicesHeld includes those that have come with whole nodes.
func (j *job) devicesHeld() map[string]int64 {
	counts := j.devicesRequested()
	for i := range j.attempts {
		reserved := j.attempts[i].Reserved
		if reserved == nil {
			continue
		}
		for _, g := range j.devices() {
			counts[g.resource] -= g.count
		}
		for resource, count := range reserved.Devices {
			counts[resource] += count
		}
	}
	return counts
}

// tres lists what the job holds, as Slurm's trackable resources. An sbatch job without --mem holds no memory.
func (j *job) tres() string {
	return j.tresWith(j.cpus(), j.devicesHeld(), j.namesMemory() || !j.isFromSbatch())
}

// tresRequested leaves out an amount of memory that the job did not name.
func (j *job) tresRequested() string {
	return j.tresWith(j.cpusRequested(), j.devicesRequested(), j.namesMemory())
}

func (j *job) namesMemory() bool {
	return j.memory() > 0 || j.Slurm.MemoryPerGPU > 0 || j.Slurm.AllMemory
}

func (j *job) tresWith(cpus int64, devices map[string]int64, memory bool) string {
	text := fmt.Sprint("cpu=", cpus)
	if memory {
		text += ",mem=" + mebibytes(j.MemoryMiB*j.shares())
	}
	return text + fmt.Sprint(",node=", j.nodeCount(), ",billing=", cpus) + deviceTres(devices)
}

func (j *job) tresPerNode() string {
	var all []string
	for _, g := range j.devices() {
		all = append(all, "gres:"+g.String())
	}
	return strings.Join(all, ",")
}
