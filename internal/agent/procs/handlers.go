package procs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Tree lists a process and its descendants, parents first.
func Tree(root int) []int {
	descendants := scan(0, nil).family(func(e entry) bool { return e.parent == root })
	return append([]int{root}, descendants...)
}

// Signal sends a signal to those of some processes that belong to the group.
func (g *Group) Signal(signal syscall.Signal, pids []int) {
	members := g.Members()
	// Parents have the lower ids. They go first, so that none sees its child die before it has the signal itself.
	slices.Sort(members)
	for _, pid := range members {
		if slices.Contains(pids, pid) {
			_ = unix.Kill(pid, signal) // It may have just exited.
		}
	}
}

// StepMembers lists the processes that SignalStep would reach.
func (g *Group) StepMembers(id string) (pids []int) {
	for _, p := range g.copiesOf(id) {
		pids = append(pids, p.family()...)
	}
	return pids
}

// Handlers picks those of some processes that expect a signal.
//
// A shell also catches signals only to clean up and die: any shell does so with SIGINT, and bash
// with every fatal signal once it has an EXIT trap. That cannot be told from a trap for the
// signal, so such a bash counts only if no other process does, and for SIGINT no shell counts.
func Handlers(signal syscall.Signal, pids []int) []int {
	var certain, doubtful []int
	for _, pid := range pids {
		caught := caughtSignals(pid)
		switch {
		case !caught.has(signal):
		case !isShell(pid):
			certain = append(certain, pid)
		case signal == unix.SIGINT:
		case caught.has(unix.SIGVTALRM) && caught.has(unix.SIGSYS): // No script traps these by name.
			doubtful = append(doubtful, pid)
		default:
			certain = append(certain, pid)
		}
	}
	if len(certain) > 0 {
		return certain
	}
	return doubtful
}

// signalSet has the bit N-1 for the signal N.
type signalSet uint64

func (s signalSet) has(signal syscall.Signal) bool { return s&(1<<(signal-1)) != 0 }

var caughtLine = regexp.MustCompile(`(?m)^SigCgt:\s+([0-9a-f]{16})$`)

// caughtSignals is empty for a process that has exited.
func caughtSignals(pid int) signalSet {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := caughtLine.FindSubmatch(status)
	if match == nil {
		return 0
	}
	set, _ := strconv.ParseUint(string(match[1]), 16, 64) // The pattern admits nothing else.
	return signalSet(set)
}

var shells = strings.Fields("sh ash bash busybox dash ksh zsh")

func isShell(pid int) bool {
	program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	if err != nil { // It is another user's, as in a pod. Its name is the script's if that was run by its path.
		program = Name(pid)
	}
	return slices.Contains(shells, filepath.Base(program))
}

// Name returns the start of the name by which a process was run. It is empty for one that has exited.
func Name(pid int) string {
	stat, _ := statOf(pid)
	return stat.Comm
}
