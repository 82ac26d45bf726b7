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
	unified string // the folder on v2; "" if there is none
	memory  string // the folder that counts memory, on v1 or v2; "" if there is none
	cpuacct string // the folder that counts CPU time on v1; used only without v2
	// legacy maps each v1 folder to the open "tasks" file of the agent's own cgroup in
	// that hierarchy, by which a thread returns after a fork.
	legacy map[string]*os.File

	mu       sync.Mutex
	made     int // how many groups were ever made, for their names
	idle     []*Group
	removals sync.WaitGroup
}

// Open makes the agent's folder in each hierarchy where it is allowed to. It fails, and
// says why, only if there is none.
func Open(layout Layout, name string) (*Tree, error) {
	t := &Tree{legacy: map[string]*os.File{}}
	var unifiedErr, memoryErr error
	t.unified, unifiedErr = openUnified(layout.Unified, name)
	memoryOnV2 := false
	if t.unified != "" && layout.Memory.Dir == "" {
		memoryOnV2 = delegateMemory(t.unified)
	}
	if memoryOnV2 {
		t.memory = t.unified
	} else {
		t.memory, memoryErr = t.openLegacy(layout.Memory, name)
	}
	if t.unified == "" && t.memory == "" {
		return nil, fmt.Errorf("v2: %w; v1: %w", unifiedErr, memoryErr)
	}
	if t.unified == "" {
		t.cpuacct, _ = t.openLegacy(layout.CPUAcct, name) // Without it, CPU time comes from rusage.
	}
	return t, nil
}

var errNotMounted = errors.New("not mounted")

// openUnified makes the agent's folder on v2, and checks that processes can be started below it.
func openUnified(own Location, name string) (string, error) {
	if own.Dir == "" {
		return "", errNotMounted
	}
	dir := filepath.Join(own.Dir, name)
	if err := tryCloneInto(filepath.Join(dir, "trial")); err != nil {
		Remove(dir)
		return "", err
	}
	return dir, nil
}

// tryCloneInto makes a temporary cgroup to find out whether a process can be started directly
// in one. That takes Linux 5.7 and a seccomp filter that allows clone3.
func tryCloneInto(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	defer Remove(dir)
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	_, err = syscall.ForkExec(os.DevNull+"/none", nil, &syscall.ProcAttr{
		Sys: &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(folder.Fd())},
	})
	if errors.Is(err, syscall.ENOTDIR) { // The clone worked, and only the exec of the impossible path failed.
		return nil
	}
	return fmt.Errorf("start a process in %s: %w", dir, err)
}

// delegateMemory turns on v2's memory controller below dir, and reports whether it could.
func delegateMemory(dir string) bool {
	own := filepath.Dir(dir)
	err := enableMemory(own)
	if errors.Is(err, syscall.EBUSY) {
		err = enableMemoryFromLeaf(own, dir+"-agent")
	}
	if err != nil {
		return false
	}
	return enableMemory(dir) == nil
}

// enableMemory turns on the memory controller for a cgroup's children. The kernel answers
// EBUSY while the cgroup itself holds processes.
func enableMemory(dir string) error { return set(dir, "cgroup.subtree_control", "+memory") }

// enableMemoryFromLeaf moves the agent out of its own cgroup into a leaf below it, so that
// enableMemory can succeed. If other processes remain there it still fails, and the agent moves back.
func enableMemoryFromLeaf(own, leaf string) (err error) {
	const thisProcess = "0"
	defer func() {
		if err != nil {
			_ = set(own, procsFile, thisProcess)
			Remove(leaf)
		}
	}()
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return err
	}
	if err := set(leaf, procsFile, thisProcess); err != nil {
		return err
	}
	return enableMemory(own)
}

// openLegacy makes the agent's folder in one v1 hierarchy.
func (t *Tree) openLegacy(own Location, name string) (string, error) {
	if own.Dir == "" {
		return "", errNotMounted
	}
	dir := filepath.Join(own.Dir, name)
	if t.legacy[dir] != nil { // Two controllers may share a hierarchy.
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

// Dirs returns the agent's folders. Each of them holds the cgroups of all tasks.
func (t *Tree) Dirs() []string {
	dirs := slices.Compact([]string{t.unified, t.memory, t.cpuacct})
	return slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" })
}

// CountsMemory reports whether a Group has a peak and can have a limit.
func (t *Tree) CountsMemory() bool { return t.memory != "" }

// Get returns an empty Group. A memoryLimit of 0 means none.
func (t *Tree) Get(memoryLimit int64) (*Group, error) {
	t.mu.Lock()
	if len(t.idle) > 0 && memoryLimit == 0 {
		defer t.mu.Unlock()
		last := len(t.idle) - 1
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

// maxIdle bounds the groups that are kept for reuse, because each holds a few open files.
const maxIdle = 64

// put keeps a group for the next task, or removes it in the background.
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
