package cgroup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// Tree is a node's pool, as one of its supervisors uses it. It hands out that supervisor's Groups.
type Tree struct {
	home  Layout
	pool  Layout // only in the hierarchies that are in use
	owner string

	memory, cpu, pids controller // the pool's; zero for one that cannot be used
	lacks             Lacks
	// exits maps each of the pool's v1 folders to the "tasks" file of the home in that
	// hierarchy, by which a thread returns after a fork.
	exits   map[string]*controlFile
	mirrors []string
	devices deviceFilter
	maxHot  int
	// rivalAdded signals that a container has started beside the home.
	rivalAdded chan struct{}

	// The kernel makes and removes one cgroup at a time. Waiting here instead does not occupy a thread.
	creating, removing sync.Mutex
	made               int // how many groups were ever made, for their names; guarded by creating

	poolCPUMilli atomic.Int64 // the weight that WeighPool has set

	mu       sync.Mutex
	hot      int // how many groups keep their files open
	idle     []*Group
	active   map[string]*Group // by name
	removals sync.WaitGroup
}

// Lacks says why each controller cannot be used. A field is nil if it can.
type Lacks struct{ Memory, CPU, PIDs error }

// Open joins the pool with this name below home, or makes it. owner starts the names of all
// groups that the Tree makes. Open fails, and says why, only if no hierarchy can hold the pool.
func Open(home Layout, name, owner string) (*Tree, error) {
	t := &Tree{
		home:       home,
		owner:      owner,
		exits:      map[string]*controlFile{},
		maxHot:     maxHotGroups(),
		rivalAdded: make(chan struct{}, 1),
		active:     map[string]*Group{},
	}
	unifiedErr := t.openUnified(name)
	// open prepares one controller, on whichever version has it.
	open := func(controllerName string, legacyHome Location, legacyPool *Location) (controller, error) {
		if legacyHome.Dir != "" {
			var err error
			*legacyPool, err = t.openLegacy(legacyHome, name)
			return controller{Location: *legacyPool}, err
		}
		if unifiedErr != nil {
			return controller{}, unifiedErr
		}
		return t.enable(controllerName)
	}
	t.memory, t.lacks.Memory = open("memory", home.Memory, &t.pool.Memory)
	if unifiedErr != nil && t.lacks.Memory != nil {
		if home.Memory.Dir == "" {
			return nil, unifiedErr
		}
		return nil, t.lacks.Memory
	}
	t.cpu, t.lacks.CPU = open("cpu", home.CPU, &t.pool.CPU)
	t.pids, t.lacks.PIDs = open("pids", home.PIDs, &t.pool.PIDs)
	if unifiedErr != nil {
		t.pool.CPUAcct, _ = t.openLegacy(home.CPUAcct, name) // Without it, CPU time comes from rusage.
	}
	t.openLegacyDevices(name)
	t.mirrors = t.findMirrors()
	return t, nil
}

// join makes the pool's folder if need be, and in it the empty cgroup that keeps the
// node's other supervisors from removing it.
func (t *Tree) join(pool Location) (anchor string, err error) {
	if pool.Dir == "" {
		return "", errNotMounted
	}
	anchor = filepath.Join(pool.Dir, t.owner)
	err = os.MkdirAll(anchor, 0o755)
	if errors.Is(err, fs.ErrNotExist) { // Another supervisor has just removed the pool.
		err = os.MkdirAll(anchor, 0o755)
	}
	return anchor, err
}

// openUnified joins the pool on v2, and checks that processes can be started in it.
func (t *Tree) openUnified(name string) error {
	pool := t.home.Unified.child(name)
	anchor, err := t.join(pool)
	if err != nil {
		return err
	}
	if err := tryCloneInto(anchor); err != nil {
		Remove(anchor)
		_ = unix.Rmdir(pool.Dir)
		return err
	}
	t.pool.Unified = pool
	return nil
}

// tryCloneInto finds out whether a process can be started directly in a cgroup. That
// takes Linux 5.7 and a seccomp filter that allows clone3.
func tryCloneInto(dir string) error {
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

// enable turns on a v2 controller for the pool and for the groups in it.
func (t *Tree) enable(name string) (controller, error) {
	home := t.home.Unified.Dir
	available := strings.Fields(string(get(home, "cgroup.controllers")))
	if !slices.Contains(available, name) {
		return controller{}, fmt.Errorf("the cgroup %s has not been given the %s controller", home, name)
	}
	// Beside processes the kernel refuses the memory controller. It accepts cpu and pids,
	// but then lets no process into the cgroups below.
	isRoot := get(home, "cgroup.type") == nil
	if !isRoot && len(bytes.TrimSpace(get(home, procsFile))) > 0 {
		return controller{}, fmt.Errorf("the cgroup %s holds other processes", home)
	}
	for _, dir := range []string{home, t.pool.Unified.Dir} {
		if err := set(dir, "cgroup.subtree_control", "+"+name); err != nil {
			return controller{}, err
		}
	}
	return controller{Location: t.pool.Unified, isV2: true}, nil
}

// openLegacy joins the pool in one v1 hierarchy.
func (t *Tree) openLegacy(home Location, name string) (Location, error) {
	pool := home.child(name)
	if t.exits[pool.Dir] != nil { // Two controllers may share a hierarchy.
		return pool, nil
	}
	if _, err := t.join(pool); err != nil {
		return Location{}, err
	}
	exit := newControlFile(home.Dir, "tasks", unix.O_WRONLY)
	exit.keepOpen()
	if !exit.isOpen {
		Pools{pool.Dir}.Remove(t.owner)
		return Location{}, fmt.Errorf("%s cannot be written", exit.path)
	}
	t.exits[pool.Dir] = exit
	return pool, nil
}

// Lacks says which controllers cannot be used.
func (t *Tree) Lacks() Lacks { return t.lacks }

// Pools returns all folders in which the Tree or a container engine may make this node's cgroups.
func (t *Tree) Pools() Pools {
	pools := t.pool.Dirs()
	for _, dir := range append([]string{t.devices.legacy.Dir}, t.mirrors...) {
		if dir != "" && !slices.Contains(pools, dir) {
			pools = append(pools, dir)
		}
	}
	return pools
}

// Get returns an empty Group with these limits.
func (t *Tree) Get(limits Limits) (*Group, error) {
	g := t.takeIdle(limits)
	if g == nil {
		var err error
		t.creating.Lock()
		g, err = t.create(limits.DeniedDevices)
		t.creating.Unlock()
		if err != nil {
			return nil, fmt.Errorf("create a cgroup: %w", err)
		}
	}
	if err := g.apply(limits); err != nil {
		t.put(g, false)
		return nil, fmt.Errorf("limit a cgroup: %w", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active[g.name] = g
	return g, nil
}

// takeIdle returns the group that was released last among those that can take these limits, or nil.
func (t *Tree) takeIdle(limits Limits) *Group {
	if limits.MemoryLimit > 0 { // The peak of an earlier task could lie above it.
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, g := range slices.Backward(t.idle) {
		if !slices.Equal(g.limits.DeniedDevices, limits.DeniedDevices) {
			continue
		}
		t.idle = slices.Delete(t.idle, i, i+1)
		if !g.isHot && t.hot < t.maxHot {
			t.hot++
			g.keepFilesOpen()
		}
		return g
	}
	return nil
}

// create makes a new group. The caller holds t.creating.
func (t *Tree) create(denied []Device) (*Group, error) {
	t.made++
	name := t.owner + "-" + strconv.Itoa(t.made)
	g := newGroup(t, name, len(denied) > 0)
	for i, dir := range g.dirs {
		err := os.Mkdir(dir, 0o755)
		if err == nil {
			continue
		}
		for _, made := range g.dirs[:i] {
			Remove(made)
		}
		if errors.Is(err, fs.ErrExist) { // It holds a process of an earlier supervisor that could not be killed.
			return t.create(denied)
		}
		return nil, err
	}
	if err := t.devices.deny(g, denied); err != nil {
		g.remove()
		return nil, err
	}
	return g, nil
}

// maxIdle bounds the groups that are kept for reuse.
const maxIdle = 64

// maxHotGroups returns how many groups may keep their files open. A group does so once it is
// reused, which is a sign of short tasks. All of them hold less than 5% of the allowed descriptors.
func maxHotGroups() int {
	var files unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // It fails only for a bad pointer.
	return int(min(files.Cur/256, 32))
}

// put keeps a group for the next task, or removes it in the background.
func (t *Tree) put(g *Group, reusable bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.active, g.name)
	if reusable {
		t.idle = append(t.idle, g)
		if len(t.idle) <= maxIdle {
			return
		}
		g = t.idle[0]
		t.idle = slices.Delete(t.idle, 0, 1)
	}
	if g.isHot {
		t.hot--
	}
	t.removals.Go(g.remove)
}

// Close removes this supervisor's cgroups, and the pool if no other uses it. All Groups must have been released.
func (t *Tree) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removals.Wait()
	for _, g := range t.idle {
		g.remove()
	}
	t.idle = nil
	for _, exit := range t.exits {
		exit.close()
	}
	t.Pools().Remove(t.owner)
}
