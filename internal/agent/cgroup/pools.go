package cgroup

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Pools holds the folder of a node's pool in each hierarchy. The first has a group for every task.
type Pools []string

// PoolName returns the name of a node's pool.
func PoolName(node string) string { return "candor-" + node }

// isTaskOf reports whether a cgroup in a pool holds scripts of this supervisor's.
func isTaskOf(owner, dir string) bool {
	name := filepath.Base(dir)
	// Releases without supervisors named their groups task-N. The supervisor whose name is the node's inherits them.
	if strings.HasPrefix(name, "task-") {
		return filepath.Base(filepath.Dir(dir)) == PoolName(owner)
	}
	return strings.HasPrefix(name, owner+"-") && !strings.HasSuffix(name, containersSuffix)
}

// Members lists the processes of one supervisor's scripts.
func (p Pools) Members(owner string) []int {
	if len(p) == 0 {
		return nil
	}
	var pids []int
	for _, dir := range Children(p[0]) {
		if isTaskOf(owner, dir) {
			pids = append(pids, Members(dir)...)
		}
	}
	return pids
}

// RemoveGroups removes the empty cgroups of one supervisor's tasks.
func (p Pools) RemoveGroups(owner string) {
	for _, pool := range p {
		for _, dir := range Children(pool) {
			if isTaskOf(owner, dir) || strings.HasPrefix(filepath.Base(dir), owner+"-") {
				Remove(dir)
			}
		}
	}
}

// Remove removes all empty cgroups of one supervisor, and the pool if no other supervisor uses it.
func (p Pools) Remove(owner string) {
	p.RemoveGroups(owner)
	for _, pool := range p {
		Remove(filepath.Join(pool, owner))
		_ = unix.Rmdir(pool)
	}
}
