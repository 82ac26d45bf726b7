// Package cgroup gives each task a control group below the agent's own, on
// cgroup v2, v1 or a mix of both. It is internal to Candor.
//
// It reads and writes the control files directly. A general library opens and parses so
// many of them that it would dominate the cost of a task that runs for a millisecond.
package cgroup

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// Location is this process's cgroup in one hierarchy. It is zero if the hierarchy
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

// Layout holds this process's cgroup in each of the hierarchies that Candor uses.
type Layout struct {
	Unified              Location // v2
	Memory, CPU, CPUAcct Location // v1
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

// Members lists the processes in a cgroup and in those below it, except the calling process.
func Members(dir string) []int {
	var pids []int
	text, _ := os.ReadFile(filepath.Join(dir, procsFile))
	for word := range bytes.FieldsSeq(text) {
		// A process of another PID namespace is listed as 0.
		if pid, _ := strconv.Atoi(string(word)); pid > 0 && pid != os.Getpid() {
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
	for _, child := range Children(dir) {
		Remove(child)
	}
	_ = os.Remove(dir)
}

// set writes a value to a control file. It never creates the file.
func set(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(value)
	return err
}
