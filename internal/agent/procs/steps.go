package procs

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// SignalStep sends a signal to the running copies of a step and to their descendants.
// An empty id stands for all steps. It reports whether any process was found.
func (g *Group) SignalStep(id string, signal syscall.Signal) bool {
	copies := g.copiesOf(id)
	if len(copies) == 0 {
		return false
	}
	pids := lookUp(g.Members()).family(func(e entry) bool {
		return slices.ContainsFunc(copies, func(p *Process) bool { return p.owns(e) })
	})
	// Parents have the lower ids. They go first, so that none sees its child die before it has the signal itself.
	slices.Sort(pids)
	for _, pid := range pids {
		_ = unix.Kill(pid, signal) // It may have just exited.
	}
	return len(pids) > 0
}

func (g *Group) copiesOf(id string) (copies []*Process) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.processes {
		isWanted := p.step != "" && (id == "" || id == p.step)
		if isWanted && !p.Exited() {
			copies = append(copies, p)
		}
	}
	return copies
}
