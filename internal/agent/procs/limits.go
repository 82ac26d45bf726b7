package procs

import (
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

// Cgroup returns the group's cgroup, or nil on a node without cgroups.
func (g *Group) Cgroup() *cgroup.Group { return g.cgroup }

// oomScores gives a group's processes its oom_score_adj. They cannot inherit that,
// or the supervisor would be the kernel's first choice while it forks.
type oomScores struct {
	value   int
	delay   time.Duration
	pending *time.Timer
	done    map[int]bool // the processes that had it at the last look
}

// scheduleOOMScores is called for each process that has started. The caller holds g.mu.
func (g *Group) scheduleOOMScores(p *Process) {
	scores := &g.oomScores
	switch {
	case scores.value == 0:
	case g.cgroup == nil: // Finding its children would cost too much, and it seldom has any yet.
		setOOMScoreAdj(p.pid, scores.value)
	case scores.delay == 0:
		g.adjustOOMScores()
	case scores.pending == nil:
		scores.pending = time.AfterFunc(scores.delay, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			scores.pending = nil
			g.adjustOOMScores()
		})
	}
}

// adjustOOMScores looks again until it finds no new process, since one may have forked just before
// it got the value. The caller holds g.mu.
func (g *Group) adjustOOMScores() {
	const maxRounds = 4
	scores := &g.oomScores
	for range maxRounds {
		foundNew := false
		before := scores.done
		scores.done = map[int]bool{}
		for _, pid := range g.membersLocked() {
			scores.done[pid] = true
			if !before[pid] {
				foundNew = true
				setOOMScoreAdj(pid, scores.value)
			}
		}
		if !foundNew {
			return
		}
	}
}

// isAtProcessLimit reports whether the group's own processes may be the reason that a fork was refused. The caller holds g.mu.
func (g *Group) isAtProcessLimit() bool {
	return g.cgroup != nil && g.firstPID != 0 && g.cgroup.RefusedForks() > 0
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

// ChargedMemory returns the most bytes that the group has held, file cache included, or 0 if that is not known.
func (g *Group) ChargedMemory() int64 { return g.count((*cgroup.Group).ChargedMemory) }

// RefusedForks returns how often a limit has kept a process or a thread from starting.
func (g *Group) RefusedForks() int64 { return g.count((*cgroup.Group).RefusedForks) }

// PeakThreads returns the most processes and threads that the group has held, or 0 if that is not known.
func (g *Group) PeakThreads() int64 { return g.count((*cgroup.Group).PeakThreads) }
