package cgroup

import "cmp"

// LimitProcesses limits the processes and threads of all tasks together.
func (t *Tree) LimitProcesses(limit int64) error { return setNumber(t.pids.Dir, "pids.max", limit) }

// Processes returns how many processes and threads all tasks have together.
func (t *Tree) Processes() int64 { return t.pids.processes() }

func (c controller) processes() int64 { return getNumber(c.Dir, "pids.current", "") }

// RefusedForks returns those refusals by the limits of the pool and its ancestors that no Group
// counts. On v2 from Linux 6.11 the kernel counts a refusal where the limit is, and not where the fork was.
func (t *Tree) RefusedForks() (refused int64) {
	if !t.pids.isV2 {
		return 0
	}
	for _, dir := range t.pids.Lineage() {
		refused += getNumber(dir, "pids.events.local", "max ")
	}
	return refused
}

// ProcessUse is how many processes and threads one task has in the pool.
type ProcessUse struct {
	Group    string // its name
	Used     int64
	CPUMilli int64
}

// ProcessUses covers those tasks of all of the node's supervisors that have any.
func (t *Tree) ProcessUses() []ProcessUse {
	names := t.othersGroups()
	for _, g := range t.activeGroups() {
		names = append(names, g.name)
	}
	var uses []ProcessUse
	for _, name := range names {
		used := t.pids.child(name).processes() + t.pids.child(name+containersSuffix).processes()
		if used > 0 {
			// The weight is less exact than the request, but all supervisors read the same.
			cpuMilli := cmp.Or(t.cpu.child(name).weight(), defaultCPUMilli)
			uses = append(uses, ProcessUse{Group: name, Used: used, CPUMilli: cpuMilli})
		}
	}
	return uses
}
