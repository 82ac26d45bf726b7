package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// leaf is the cgroup below a home that holds the processes which are not tasks. On v2, a cgroup
// can give controllers to its children only while it holds no process itself.
const leaf = "candor-main"

// Settle moves this process to a place in which it can make cgroups for tasks, and in which they
// outlive its systemd unit. It returns the cgroups below which to make them. name is the same for all
// supervisors of one node, and so is the result.
//
// Under systemd, the home is a scope of that name, within the limits of the caller's unit. Elsewhere
// it is the caller's own cgroup. If there can be no home, Settle returns the caller's cgroups and says why.
func Settle(name string) (Layout, error) {
	own := Discover()
	if !own.isPureV2() {
		settleOnV1(own, name)
		return Discover(), nil
	}
	home, err := settleOnV2(own, name)
	if err != nil {
		return Discover(), fmt.Errorf("tasks' memory, CPU and processes cannot be limited: %w", err)
	}
	own.Unified.Dir = home
	return own, nil
}

// isPureV2 reports whether the controllers are on cgroup v2.
func (l Layout) isPureV2() bool { return l.Unified.Dir != "" && l.Memory.Dir == "" }

// path returns the cgroup as the kernel and systemd name it, such as /system.slice/candor.service.
func (l Location) path() string { return filepath.Join("/", strings.TrimPrefix(l.Dir, l.Mount)) }

// settleOnV1 tries for a scope, because systemd removes the empty cgroups below a unit whenever it
// restarts the unit. Apart from that any cgroup of v1 is a good home, so a failure is no error.
func settleOnV1(own Layout, name string) {
	if os.Geteuid() != 0 { // A user's systemd has no controllers on v1.
		return
	}
	caller, _ := findUnit(own)
	if caller != nil {
		_ = caller.moveToScope(name, "")
	}
}

func settleOnV2(own Layout, name string) (string, error) {
	caller, err := findUnit(own)
	if err != nil {
		return "", err
	}
	if caller == nil {
		return settleInPlace(own.Unified.Dir, name)
	}
	scopeErr := caller.moveToScope(name, leaf)
	if scopeErr == nil {
		return filepath.Dir(Discover().Unified.Dir), nil
	}
	if err := caller.checkCanBeHome(); err != nil {
		return "", fmt.Errorf("%w, and %w", scopeErr, err)
	}
	return settleInPlace(filepath.Join(own.Unified.Mount, caller.cgroup), name)
}

// settleInPlace makes a home of the v2 cgroup dir, by moving all of its processes into the leaf.
// They stay within dir's limits.
func settleInPlace(dir, name string) (string, error) {
	if filepath.Base(dir) == leaf { // An earlier supervisor has moved this one's agent.
		dir = filepath.Dir(dir)
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return "", fmt.Errorf("the agent may not write to its cgroup %s (%w): run it as root, and outside a container or in a privileged one", dir, err)
	}
	if isMachineRoot(dir) {
		return settleBelowRoot(dir, name)
	}
	if readControl(dir, "cgroup.controllers") == "" {
		return "", fmt.Errorf("the agent's cgroup %s has no controllers: enable them in its parent's cgroup.subtree_control", dir)
	}
	if err := enterLeaf(dir); err != nil {
		return "", err
	}
	return dir, moveAllToLeaf(dir)
}

// isMachineRoot tells the machine's root cgroup, which has no type, from the root that a container sees.
func isMachineRoot(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "cgroup.type"))
	return errors.Is(err, fs.ErrNotExist)
}

// settleBelowRoot makes a new home. The machine's root cgroup may keep its processes.
func settleBelowRoot(root, name string) (string, error) {
	for _, controller := range []string{"memory", "cpu", "pids"} {
		_ = set(root, "cgroup.subtree_control", "+"+controller) // Open reports the ones that are missing.
	}
	home := filepath.Join(root, name)
	return home, enterLeaf(home)
}

func enterLeaf(home string) error {
	const thisProcess = "0"
	if err := os.MkdirAll(filepath.Join(home, leaf), 0o755); err != nil {
		return err
	}
	return set(filepath.Join(home, leaf), procsFile, thisProcess)
}

// moveAllToLeaf empties a cgroup. It takes several rounds if processes fork meanwhile.
func moveAllToLeaf(home string) error {
	const maxRounds = 100
	for range maxRounds {
		pids := strings.Fields(readControl(home, procsFile))
		if len(pids) == 0 {
			return nil
		}
		for _, pid := range pids {
			err := set(filepath.Join(home, leaf), procsFile, pid)
			if err != nil && !errors.Is(err, syscall.ESRCH) {
				return fmt.Errorf("move process %s out of the agent's cgroup: %w", pid, err)
			}
		}
	}
	return fmt.Errorf("the agent shares its cgroup %s with processes that it cannot move", home)
}

// readControl returns the text of a control file, or "" if there is no such file.
func readControl(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(text))
}
