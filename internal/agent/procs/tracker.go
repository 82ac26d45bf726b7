// Package procs starts a task's processes and keeps track of all their descendants, in
// order to measure, pause and end them. It is internal to Candor.
//
// Each task has a cgroup, if the agent may make one. Each process also carries a mark,
// which tells a task's runnables apart and stands in for the cgroup where there is none.
package procs

import (
	"fmt"
	"sync"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

// Scope is all that another process must know to find one agent's tasks.
type Scope struct {
	Node    uint32   // differs between the agents on a machine
	Cgroups []string // the agent's folder in each cgroup hierarchy
}

// Pause stops the processes of all tasks.
func (s Scope) Pause() { lister(s.members).pause() }

// Sweep kills all tasks' processes and removes their cgroups.
func (s Scope) Sweep() error {
	err := lister(s.members).kill()
	for _, dir := range s.Cgroups {
		cgroup.Remove(dir)
	}
	return err
}

func (s Scope) members() []int {
	pids := scan(0, nil).family(func(e entry) bool { return e.mark.node() == nodeMark(s.Node) })
	for _, dir := range s.Cgroups {
		for _, group := range cgroup.Children(dir) {
			pids = append(pids, cgroup.Members(group)...)
		}
	}
	return pids
}

// Tracker makes the Groups of one agent.
type Tracker struct {
	scope    Scope
	cgroups  *cgroup.Tree // nil on a node without cgroups
	warnings []string

	mu     sync.Mutex
	serial uint32
	inUse  map[mark]bool
}

// Config says whose tasks a Tracker keeps. A node has one supervisor, and for a while
// after an upgrade two or more.
type Config struct {
	Node uint32 // differs between the nodes on a machine, and is the same for all of a node's supervisors
	// Supervisor differs between all supervisors on a machine. One that replaces a dead one has its number.
	Supervisor uint32
	Layout     cgroup.Layout
}

// Open kills whatever a dead supervisor with this number has left, and
// makes this process the one that inherits its tasks' orphans.
func Open(config Config) *Tracker {
	node := config.Supervisor
	layout := config.Layout
	t := &Tracker{scope: Scope{Node: node}, inUse: map[mark]bool{}}
	adoptOrphans()
	blockInheritance()
	cgroups, err := cgroup.Open(layout, fmt.Sprintf("candor-%08x", node))
	if err == nil {
		t.cgroups = cgroups
		t.scope.Cgroups = cgroups.Dirs()
	}
	switch {
	case err != nil:
		t.warn("no cgroups (%v): memory cannot be enforced, a kill for memory shows as SIGKILL, "+
			"peak memory is that of the largest process, and usage leaves out daemons", err)
	case !t.cgroups.CountsMemory():
		t.warn("no memory cgroup: memory cannot be enforced, a kill for memory shows as SIGKILL, " +
			"and peak memory is that of the largest process")
	}
	if !canMark() {
		t.warn("the hard limit on file locks (ulimit -Hx) is not unlimited, so tasks' processes cannot be marked: " +
			"a runnable's timeout misses its daemons, and without cgroups so does the task's end")
	}
	if err := lister(t.scope.members).kill(); err != nil {
		t.warn("left by an earlier agent: %v", err)
	}
	for _, dir := range t.scope.Cgroups {
		for _, old := range cgroup.Children(dir) {
			cgroup.Remove(old)
		}
	}
	return t
}

func (t *Tracker) warn(format string, args ...any) {
	t.warnings = append(t.warnings, fmt.Sprintf(format, args...))
}

// Scope returns what the watchdog needs to find this agent's tasks.
func (t *Tracker) Scope() Scope { return t.scope }

// Warnings say what this machine does not allow, and what is lost by that.
func (t *Tracker) Warnings() []string { return t.warnings }

// CanLimitMemory reports whether NewGroup can take a limit.
func (t *Tracker) CanLimitMemory() bool { return t.cgroups != nil && t.cgroups.CountsMemory() }

// NewGroup makes the Group of one task. A memoryLimit of 0 bytes means none.
func (t *Tracker) NewGroup(memoryLimit int64) (*Group, error) {
	g := &Group{tracker: t}
	if t.cgroups != nil {
		taskCgroup, err := t.cgroups.Get(memoryLimit)
		if err != nil {
			return nil, err
		}
		g.cgroup = taskCgroup
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for g.mark == 0 || t.inUse[g.mark] { // The serial number may wrap around while a long task runs.
		t.serial++
		g.mark = nodeMark(t.scope.Node).withGroup(t.serial)
	}
	t.inUse[g.mark] = true
	return g, nil
}

func (t *Tracker) forget(g *Group) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.inUse, g.mark)
}

// Close removes the agent's cgroups. All Groups must have been closed.
func (t *Tracker) Close() {
	if t.cgroups != nil {
		t.cgroups.Close()
	}
}
