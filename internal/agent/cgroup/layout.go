// Package cgroup gives each task a control group, on cgroup v2, v1 or a mix of both.
// It is internal to Candor.
//
// The groups of all of a node's tasks lie side by side in one cgroup, the pool. Each has its
// supervisor's name at the start of its own:
//
//	HOME/candor-NODE/                     the pool
//	    SUPERVISOR/                       empty; keeps other supervisors from removing the pool
//	    SUPERVISOR-7/                     a task's scripts
//	    SUPERVISOR-7-containers/          its containers, if the engine can put them here
//
// It reads and writes the control files directly. A general library opens and parses so
// many of them that it would dominate the cost of a task that runs for a millisecond.
package cgroup

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Location is a cgroup in one hierarchy. It is zero if the hierarchy
// is not mounted.
type Location struct {
	Mount string
	Dir   string // at or below Mount
}

// Lineage returns Dir and its ancestors up to Mount. The limits of all of them apply.
func (l Location) Lineage() []string {
	if l.Dir == "" {
		return nil
	}
	dir := l.Dir
	dirs := []string{dir}
	for len(dir) > len(l.Mount) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

// child returns the cgroup of this name below l.
func (l Location) child(name string) Location {
	if l.Dir == "" {
		return Location{}
	}
	return Location{Mount: l.Mount, Dir: filepath.Join(l.Dir, name)}
}

// Layout holds a cgroup in each of the hierarchies that Candor uses.
type Layout struct {
	Unified                             Location // v2
	Memory, CPU, CPUAcct, PIDs, Devices Location // v1
}

// Child returns the cgroup of this name below each of l's.
func (l Layout) Child(name string) Layout {
	return l.mapped(func(location Location) Location { return location.child(name) })
}

// At returns the cgroup that has this path in each of l's hierarchies.
func (l Layout) At(path string) Layout {
	return l.mapped(func(location Location) Location {
		return Location{Mount: location.Mount, Dir: location.Mount}.child(path)
	})
}

func (l Layout) mapped(change func(Location) Location) Layout {
	return Layout{
		Unified: change(l.Unified),
		Memory:  change(l.Memory),
		CPU:     change(l.CPU),
		CPUAcct: change(l.CPUAcct),
		PIDs:    change(l.PIDs),
		Devices: change(l.Devices),
	}
}

// Dirs returns each of the layout's folders once. Two v1 controllers may share one.
func (l Layout) Dirs() []string {
	var dirs []string
	for _, location := range []Location{l.Unified, l.Memory, l.PIDs, l.CPU, l.CPUAcct, l.Devices} {
		if location.Dir != "" && !slices.Contains(dirs, location.Dir) {
			dirs = append(dirs, location.Dir)
		}
	}
	return dirs
}

// controller is a cgroup in the hierarchy that has a certain controller. It is zero if none has.
type controller struct {
	Location
	isV2 bool
}

// controller returns legacy if it is mounted, and otherwise the cgroup on v2.
func (l Layout) controller(legacy Location) controller {
	if legacy.Dir != "" {
		return controller{Location: legacy}
	}
	return controller{Location: l.Unified, isV2: l.Unified.Dir != ""}
}

// pick returns what applies to the controller's version.
func (c controller) pick(v1, v2 string) string {
	if c.isV2 {
		return v2
	}
	return v1
}

func (c controller) child(name string) controller {
	return controller{Location: c.Location.child(name), isV2: c.isV2}
}

// Discover reads this process's Layout. What it cannot find stays zero.
func Discover() Layout {
	self, err := procfs.Self()
	if err != nil {
		return Layout{}
	}
	memberships, _ := self.Cgroups()
	mounts, _ := self.MountInfo()
	return Layout{
		Unified: locate("", memberships, mounts),
		Memory:  locate("memory", memberships, mounts),
		CPU:     locate("cpu", memberships, mounts),
		CPUAcct: locate("cpuacct", memberships, mounts),
		PIDs:    locate("pids", memberships, mounts),
		Devices: locate("devices", memberships, mounts),
	}
}

// locate finds this process's cgroup for a v1 controller, or on v2 if controller is empty.
func locate(controller string, memberships []procfs.Cgroup, mounts []*procfs.MountInfo) Location {
	i := slices.IndexFunc(memberships, func(m procfs.Cgroup) bool {
		if controller == "" {
			return m.HierarchyID == 0
		}
		return slices.Contains(m.Controllers, controller)
	})
	if i < 0 {
		return Location{}
	}
	for _, mount := range slices.Backward(mounts) {
		if !isHierarchyOf(controller, mount) {
			continue
		}
		below, err := filepath.Rel(mount.Root, memberships[i].Path)
		if err != nil || !filepath.IsLocal(below) {
			continue
		}
		dir := filepath.Join(mount.MountPoint, below)
		// The list includes mounts that a later one hides, so check that this one can be reached.
		if _, err := os.Stat(filepath.Join(dir, procsFile)); err == nil {
			return Location{Mount: mount.MountPoint, Dir: dir}
		}
	}
	return Location{}
}

// isHierarchyOf reports whether a mount is the hierarchy of a v1 controller, or that of v2 if controller is empty.
func isHierarchyOf(controller string, mount *procfs.MountInfo) bool {
	if controller == "" {
		return mount.FSType == "cgroup2"
	}
	_, hasController := mount.SuperOptions[controller]
	return mount.FSType == "cgroup" && hasController
}

const procsFile = "cgroup.procs"

var ownPID = os.Getpid()

// Members lists the processes in a cgroup and in those below it, except the calling process.
func Members(dir string) []int {
	var pids []int
	text, _ := os.ReadFile(filepath.Join(dir, procsFile))
	for word := range bytes.FieldsSeq(text) {
		// A process of another PID namespace is listed as 0.
		pid, _ := strconv.Atoi(string(word))
		if pid > 0 && pid != ownPID {
			pids = append(pids, pid)
		}
	}
	for _, child := range Children(dir) {
		pids = append(pids, Members(child)...)
	}
	return pids
}

// Children lists the cgroups right below dir.
func Children(dir string) []string {
	var children []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			children = append(children, filepath.Join(dir, entry.Name()))
		}
	}
	return children
}

// Remove deletes a cgroup and those below it. One that still holds a process cannot be
// deleted, and is left for the next sweep.
func Remove(dir string) {
	if err := unix.Rmdir(dir); !errors.Is(err, unix.EBUSY) {
		return
	}
	for _, child := range Children(dir) {
		Remove(child)
	}
	_ = unix.Rmdir(dir)
}
