package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// Tree is one agent's cgroups: a folder of the same name in each hierarchy that
// it can use. It hands out the Groups in them.
type Tree struct {
	unified string // "" without v2
	memory  string // in either version; "" if memory is not counted
	cpuacct string // only without v2
	// legacy maps each of the v1 folders to the tasks file of the agent's own
	// cgroup there.
	legacy map[string]*os.File

	mu       sync.Mutex
	made     int
	idle     []*Group
	removals sync.WaitGroup
}

// Open makes the agent's folders wherever it is allowed to. If that is nowhere,
// the error says why.
func Open(layout Layout, name string) (*Tree, error) {
	t := &Tree{legacy: map[string]*os.File{}}
	var unifiedErr, memoryErr error
	t.unified, unifiedErr = openUnified(layout.Unified, name)
	if t.unified != "" && layout.Memory.Dir == "" && delegateMemory(t.unified) {
		t.memory = t.unified
	} else {
		t.memory, memoryErr = t.openLegacy(layout.Memory, name)
	}
	if t.unified == "" && t.memory == "" {
		return nil, fmt.Errorf("v2: %w; v1: %w", unifiedErr, memoryErr)
	}
	if t.unified == "" {
		t.cpuacct, _ = t.openLegacy(layout.CPUAcct, name) // without it, rusage serves
	}
	return t, nil
}

var errNotMounted = errors.New("not mounted")

func openUnified(own Place, name string) (string, error) {
	if own.Dir == "" {
		return "", errNotMounted
	}
	dir := filepath.Join(own.Dir, name)
	trial := filepath.Join(dir, "trial")
	err := os.MkdirAll(trial, 0o755)
	if err == nil {
		err = tryCloneInto(trial)
	}
	if err != nil {
		Remove(dir)
		return "", err
	}
	Remove(trial)
	return dir, nil
}

// tryCloneInto finds out whether a process can be born in a cgroup, which takes
// Linux 5.7 and a seccomp filter that allows clone3.
func tryCloneInto(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	_, err = syscall.ForkExec(os.DevNull+"/none", nil, &syscall.ProcAttr{
		Sys: &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(folder.Fd())},
	})
	if errors.Is(err, syscall.ENOTDIR) { // it got as far as the exec
		return nil
	}
	return fmt.Errorf("start a process in %s: %w", dir, err)
}

// delegateMemory turns on v2's memory controller below dir. The kernel refuses
// that while the parent holds processes, so the agent steps into a leaf first,
// and back again if it was not alone.
func delegateMemory(dir string) bool {
	const control, enable = "cgroup.subtree_control", "+memory"
	own, leaf := filepath.Dir(dir), dir+"-agent"
	err := set(own, control, enable)
	if errors.Is(err, syscall.EBUSY) {
		if err = errors.Join(os.MkdirAll(leaf, 0o755), set(leaf, procsFile, "0"), set(own, control, enable)); err != nil {
			_ = set(own, procsFile, "0")
			Remove(leaf)
		}
	}
	return err == nil && set(dir, control, enable) == nil
}

func (t *Tree) openLegacy(own Place, name string) (string, error) {
	if own.Dir == "" {
		return "", errNotMounted
	}
	dir := filepath.Join(own.Dir, name)
	if t.legacy[dir] != nil { // two controllers may share a mount
		return dir, nil
	}
	home, err := os.OpenFile(filepath.Join(own.Dir, "tasks"), os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", errors.Join(err, home.Close())
	}
	t.legacy[dir] = home
	return dir, nil
}

// Dirs are the agent's folders. Any one of them lists all tasks.
func (t *Tree) Dirs() []string {
	return slices.DeleteFunc(slices.Compact([]string{t.unified, t.memory, t.cpuacct}), func(dir string) bool { return dir == "" })
}

// CountsMemory reports whether a Group has a peak and can have a limit.
func (t *Tree) CountsMemory() bool { return t.memory != "" }

// Get returns an empty Group. A memoryLimit of 0 means none.
func (t *Tree) Get(memoryLimit int64) (*Group, error) {
	t.mu.Lock()
	if last := len(t.idle) - 1; last >= 0 && memoryLimit == 0 {
		defer t.mu.Unlock()
		g := t.idle[last]
		t.idle = t.idle[:last]
		return g, nil
	}
	t.made++
	g := &Group{tree: t, name: "task-" + strconv.Itoa(t.made)}
	t.mu.Unlock()

	if err := g.create(memoryLimit); err != nil {
		g.remove()
		return nil, fmt.Errorf("create a cgroup: %w", err)
	}
	return g, nil
}

// maxIdle bounds the groups that wait for a task, each with a few open files.
const maxIdle = 64

// put keeps a group for the next task, or removes it behind the caller's back.
func (t *Tree) put(g *Group, reusable bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if reusable && len(t.idle) < maxIdle {
		t.idle = append(t.idle, g)
		return
	}
	t.removals.Go(g.remove)
}

// Close removes the agent's folders. All Groups must have been released.
func (t *Tree) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removals.Wait()
	for _, g := range t.idle {
		g.remove()
	}
	t.idle = nil
	for _, home := range t.legacy {
		_ = home.Close()
	}
	for _, dir := range t.Dirs() {
		Remove(dir)
	}
}
