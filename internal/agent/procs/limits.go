package procs

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

// Cgroup returns the group's cgroup, or nil on a node without cgroups.
func (g *Group) Cgroup() *cgroup.Group { return g.cgroup }

// threads returns how many processes and threads the group holds, or 0 if they are not counted. The caller holds g.mu.
func (g *Group) threads() int64 {
	if g.cgroup == nil || len(g.processes) == 0 {
		return 0
	}
	return g.cgroup.Threads()
}

// adjustOOMScore gives a process that has just started the group's oom_score_adj. It cannot inherit
// that, or the supervisor would be the kernel's first choice while it forks. The caller holds g.mu.
func (g *Group) adjustOOMScore(p *Process, threadsBefore int64) {
	if g.oomScoreAdj == 0 {
		return
	}
	setOOMScoreAdj(p.pid, g.oomScoreAdj)
	hasForked := g.threads() > threadsBefore+1 // On a busy node, the process may have been faster.
	if hasForked {
		for _, pid := range g.cgroup.Members() {
			setOOMScoreAdj(pid, g.oomScoreAdj)
		}
	}
}

func setOOMScoreAdj(pid, value int) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return // The process has ended.
	}
	defer unix.Close(fd)
	_, _ = unix.Write(fd, []byte(strconv.Itoa(value)))
}

// Kill sends SIGKILL to all processes, those of the task's containers too, and does not wait for them.
// It may be called at any time. Terminate must still follow.
func (g *Group) Kill() {
	g.killCgroup()
	g.mu.Lock()
	defer g.mu.Unlock()
	pids := g.membersLocked()
	if g.cgroup != nil && !g.closed {
		pids = append(pids, g.cgroup.ContainerMembers()...)
	}
	for _, pid := range pids {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
}

// killCgroup lets no more processes start, and keeps those that run from escaping SIGKILL.
func (g *Group) killCgroup() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.endLocked()
	g.signalled = true
	if g.cgroup != nil && !g.closed {
		g.cgroup.Kill()
	}
}

// count reads one of the cgroup's counters. It returns 0 without a cgroup, and after Close.
func (g *Group) count(counter func(*cgroup.Group) int64) int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cgroup == nil || g.closed {
		return 0
	}
	return counter(g.cgroup)
}

// OOMKills returns how many processes the kernel has killed for lack of memory.
func (g *Group) OOMKills() int64 { return g.count((*cgroup.Group).OOMKills) }

// PeakMemory returns the most bytes that the group has held, file cache included, or 0 if that is not known.
func (g *Group) PeakMemory() int64 { return g.count((*cgroup.Group).PeakMemory) }

// RefusedForks returns how often a limit has kept a process or a thread from starting.
func (g *Group) RefusedForks() int64 { return g.count((*cgroup.Group).RefusedForks) }

// PeakThreads returns the most processes and threads that the group has held, or 0 if that is not known.
func (g *Group) PeakThreads() int64 { return g.count((*cgroup.Group).PeakThreads) }
