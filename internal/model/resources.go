package model

import (
	"iter"
	"maps"
	"slices"
)

// The names of the two resources that every task takes. A device's resource is
// its own name, such as "nvidia-l4".
const (
	ResourceCPU    = "cpuMilli"
	ResourceMemory = "memoryMib"
)

// Resources is an amount that a task reserves or a node holds.
type Resources struct {
	CPUMilli  int64            `json:"cpuMilli"`
	MemoryMiB int64            `json:"memoryMib"`
	Devices   map[string]int64 `json:"devices,omitempty"`
}

// Defaults says for which resources a job has named no amount, so that Candor chose one.
type Defaults struct {
	CPU    bool `json:"cpu,omitempty"`
	Memory bool `json:"memory,omitempty"`
}

// Has reports whether the amount of a resource is a default.
func (d Defaults) Has(resource string) bool {
	return resource == ResourceCPU && d.CPU || resource == ResourceMemory && d.Memory
}

// MachineShare is one task's part of the machine type that its job names. An amount is 0 if the job names its own.
type MachineShare struct {
	MachineType string `json:"machineType"`
	CPUMilli    int64  `json:"cpuMilli,omitempty"`
	MemoryMiB   int64  `json:"memoryMib,omitempty"`
}

// Of is the share of one resource. It is 0 for a nil share.
func (s *MachineShare) Of(resource string) int64 {
	if s == nil {
		return 0
	}
	amounts := Resources{CPUMilli: s.CPUMilli, MemoryMiB: s.MemoryMiB}
	return amounts.Get(resource)
}

// Resources lists those that the share has an amount of.
func (s *MachineShare) Resources() []string {
	return slices.DeleteFunc([]string{ResourceCPU, ResourceMemory}, func(resource string) bool { return s.Of(resource) == 0 })
}

// Get is the amount of one resource.
func (r *Resources) Get(resource string) int64 {
	switch resource {
	case ResourceCPU:
		return r.CPUMilli
	case ResourceMemory:
		return r.MemoryMiB
	}
	return r.Devices[resource]
}

// Set replaces the amount of one resource.
func (r *Resources) Set(resource string, amount int64) {
	switch {
	case resource == ResourceCPU:
		r.CPUMilli = amount
	case resource == ResourceMemory:
		r.MemoryMiB = amount
	case amount == 0:
		delete(r.Devices, resource)
	case r.Devices == nil:
		r.Devices = map[string]int64{resource: amount}
	default:
		r.Devices[resource] = amount
	}
}

// Add adds another amount a number of times, which may be negative.
func (r *Resources) Add(other Resources, times int) {
	r.CPUMilli += other.CPUMilli * int64(times)
	r.MemoryMiB += other.MemoryMiB * int64(times)
	for resource, amount := range other.Devices {
		r.Set(resource, r.Devices[resource]+amount*int64(times))
	}
}

// Clone is a copy that shares nothing.
func (r *Resources) Clone() Resources {
	return Resources{CPUMilli: r.CPUMilli, MemoryMiB: r.MemoryMiB, Devices: maps.Clone(r.Devices)}
}

// All yields the amounts, the scarcest kind first: devices by name, CPU, memory.
func (r *Resources) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for _, resource := range slices.Sorted(maps.Keys(r.Devices)) {
			if !yield(resource, r.Devices[resource]) {
				return
			}
		}
		if yield(ResourceCPU, r.CPUMilli) {
			yield(ResourceMemory, r.MemoryMiB)
		}
	}
}
