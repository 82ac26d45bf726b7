package procs

import (
	"context"
	"fmt"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// MaxGuests is how many guests a Group can have at once. They are marked with the indexes just below NoRunnable.
const MaxGuests = 64

// markAsGuestLocked gives a process a mark that no other guest has. The caller holds g.mu.
func (g *Group) markAsGuestLocked(p *Process) error {
	for index := NoRunnable - MaxGuests; index < NoRunnable; index++ {
		candidate := g.mark.withRunnable(index)
		isTaken := slices.ContainsFunc(g.processes, func(other *Process) bool { return other.mark == candidate })
		if !isTaken {
			p.mark = candidate
			p.isGuest = true
			return nil
		}
	}
	return fmt.Errorf("the task has reached its limit of %d commands inside it", MaxGuests)
}

// OwnMembers is Members without the guests and their descendants.
func (g *Group) OwnMembers() []int {
	g.mu.Lock()
	members := g.membersLocked()
	guests := slices.DeleteFunc(slices.Clone(g.processes), func(p *Process) bool { return !p.isGuest })
	g.mu.Unlock()
	if len(guests) == 0 {
		return members
	}
	ofGuests := lookUp(members).family(func(e entry) bool {
		return slices.ContainsFunc(guests, func(p *Process) bool { return p.owns(e) })
	})
	return slices.DeleteFunc(members, func(pid int) bool { return slices.Contains(ofGuests, pid) })
}

// SignalAll sends a signal to the process and its descendants.
func (p *Process) SignalAll(signal syscall.Signal) {
	for _, pid := range p.family() {
		_ = unix.Kill(pid, signal) // It may have just exited.
	}
}

// AwaitOutput is AwaitFilters for a guest. Its client may stop reading for any time, as a pager does,
// so a filter that has all of its input gets the time that it needs to write the rest. It reports false if ctx ends first.
func (p *Process) AwaitOutput(ctx context.Context) (isWhole bool) {
	isHeldUp := func(pid int) bool { return inputOf(pid).ended && isOutputFull(pid) }
	for p.AwaitFilters(ctx) && slices.ContainsFunc(p.family(), isHeldUp) {
		if ctx.Err() != nil {
			return false
		}
	}
	return true
}

// Dismiss ends a guest and its descendants, and frees its mark. It is Terminate after a SIGHUP,
// because an interactive shell ignores SIGTERM.
func (p *Process) Dismiss(grace <-chan struct{}) error {
	if !p.isAloneAndDead() {
		p.SignalAll(unix.SIGHUP)
		if err := p.Terminate(grace); err != nil {
			return err
		}
	}
	<-p.done
	g := p.group
	g.mu.Lock()
	defer g.mu.Unlock()
	g.processes = slices.DeleteFunc(g.processes, func(other *Process) bool { return other == p })
	return nil
}

func (p *Process) isAloneAndDead() bool { return p.Exited() && len(p.family()) == 0 }

// HangUp ends processes that belong to no Group, as Dismiss does. list returns those of them that are alive.
func HangUp(list func() []int, grace <-chan struct{}) error {
	members := list()
	if len(members) == 0 {
		return nil
	}
	for _, pid := range members {
		_ = unix.Kill(pid, unix.SIGHUP) // It may have just exited.
	}
	lister(list).askToEnd(members, grace)
	return lister(list).kill()
}
