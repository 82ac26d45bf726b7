// Package cgroup gives each task a control group below the agent's own, on
// cgroup v2, v1 or a mix of both. It is internal to Candor.
//
// It speaks to the files directly: a general library opens and parses far more
// than a task of a millisecond can pay for.
package cgroup

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// Place is this process's cgroup in one hierarchy. It is zero if the hierarchy
// is not mounted.
type Place struct {
	Mount string
	Dir   string // at or below Mount
}

// Lineage is Dir and its ancestors up to Mount, whose limits all apply.
func (p Place) Lineage() []string {
	if p.Dir == "" {
		return nil
	}
	dirs := []string{p.Dir}
	for dir := p.Dir; len(dir) > len(p.Mount); {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

// Layout is where this process stands in the hierarchies that Candor uses.
type Layout struct {
	Unified              Place // v2
	Memory, CPU, CPUAcct Place // v1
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

// locate finds the place for a v1 controller, or for v2 if none is named.
func locate(controller string, memberships []procfs.Cgroup, mounts []*procfs.MountInfo) Place {
	i := slices.IndexFunc(memberships, func(m procfs.Cgroup) bool {
		return slices.Contains(m.Controllers, controller) || controller == "" && m.HierarchyID == 0
	})
	if i < 0 {
		return Place{}
	}
	for _, mount := range slices.Backward(mounts) {
		_, serves := mount.SuperOptions[controller]
		if controller == "" && mount.FSType != "cgroup2" || controller != "" && (mount.FSType != "cgroup" || !serves) {
			continue
		}
		below, err := filepath.Rel(mount.Root, memberships[i].Path)
		if err != nil || !filepath.IsLocal(below) {
			continue
		}
		dir := filepath.Join(mount.MountPoint, below)
		// A mount that another one hides is still listed.
		if _, err := os.Stat(filepath.Join(dir, procsFile)); err == nil {
			return Place{Mount: mount.MountPoint, Dir: dir}
		}
	}
	return Place{}
}

const procsFile = "cgroup.procs"

// Members lists the processes in a cgroup and in those below it, but this one.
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

// Remove deletes a cgroup and those below it. Any that holds a process stays,
// for the next sweep.
func Remove(dir string) {
	for _, child := range Children(dir) {
		Remove(child)
	}
	_ = os.Remove(dir)
}

// set writes a control file, which it never creates.
func set(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(value)
	return err
}
