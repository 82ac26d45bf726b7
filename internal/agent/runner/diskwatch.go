package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/agent/workdisk"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// containerSizeTimeout is how long the engine may take to measure one task's containers.
const containerSizeTimeout = 10 * time.Second

// watchDisks guards the disks of the tasks' folders and of their scratch volumes, which are usually one.
func (n *Node) watchDisks() error {
	if n.Pod != nil { // The disk is the Kubernetes node's, and its kubelet guards it.
		return nil
	}
	for _, dir := range []string{n.WorkDir, n.VolumesDir} {
		dir, err := makeAndResolve(dir)
		if err != nil {
			return err
		}
		watch, err := workdisk.New(dir, n.freeUpDisk, n.Volumes.HelperPID)
		if err != nil {
			return fmt.Errorf("watch the disk of %s: %w", dir, err)
		}
		isKnown := slices.ContainsFunc(n.diskWatches, func(other *workdisk.Watch) bool { return other.Device() == watch.Device() })
		if !isKnown {
			n.diskWatches = append(n.diskWatches, watch)
			n.keepRunning(watch.Run)
		}
	}
	return nil
}

// freeUpDisk starts to remove the archives and sandboxes that no task uses, and reports whether the disk is gaining room.
func (n *Node) freeUpDisk() (busy bool) {
	hadArchives := n.archives.DiscardIdle()
	if n.sandboxes == nil {
		return hadArchives
	}
	n.sandboxes.DiscardIdle()
	return hadArchives || n.sandboxes.IsRemoving()
}

// joinDiskWatches lets the node evict the task if it fills a disk.
func (a *Attempt) joinDiskWatches() error {
	dirs := []string{a.workspace.dir}
	if dir := a.view.Dir(); dir != "" {
		dirs = append(dirs, dir)
	}
	task := workdisk.Task{
		Count:     func(ctx context.Context, counter *diskspace.Counter) { a.countFiles(ctx, counter, dirs) },
		Processes: a.allProcesses,
		Evict:     a.evictForDisk,
	}
	if a.sandbox != nil {
		task.SharedDir = a.sandbox.TmpDir()
	}
	for _, watch := range a.node.diskWatches {
		remove := watch.Add(task)
		// This goes first, so that it is done last, when the task's files are gone.
		a.undo = slices.Insert(a.undo, 0, func() error {
			remove()
			return nil
		})
	}
	return nil
}

// countFiles adds the task's folders, its deleted files that are still open, and its containers' own files.
func (a *Attempt) countFiles(ctx context.Context, counter *diskspace.Counter, dirs []string) {
	for _, dir := range dirs {
		counter.AddTree(ctx, dir)
	}
	for _, pid := range a.allProcesses() {
		counter.AddDeleted(pid)
	}
	a.mu.Lock()
	hasContainers := a.containers != nil
	a.mu.Unlock()
	if hasContainers {
		written := a.containerBytesOn(ctx, counter.Device)
		counter.Bytes += written
		counter.Recent.Bytes += written // The engine does not say when they were written.
	}
}

// allProcesses lists the processes of the task's scripts, and those of its containers if the node has cgroups.
func (a *Attempt) allProcesses() []int {
	a.mu.Lock()
	group := a.group
	a.mu.Unlock()
	if group == nil {
		return nil
	}
	pids := group.Members()
	if cgroup := group.Cgroup(); cgroup != nil {
		pids = append(pids, cgroup.ContainerMembers()...)
	}
	return pids
}

// containerBytesOn returns what the task's containers have written to a disk, or 0 if that is not known.
func (a *Attempt) containerBytesOn(ctx context.Context, device uint64) int64 {
	engine, err := a.node.Engine()
	if err != nil {
		return 0
	}
	if engines, err := diskspace.Device(engine.DataDir()); err != nil || engines != device {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, containerSizeTimeout)
	defer cancel()
	written, _ := engine.WrittenBytes(ctx, a.task.Attempt)
	return written
}

func (a *Attempt) evictForDisk(detail string, withSandbox bool) {
	if withSandbox {
		a.sandbox.Retire()
	}
	a.evict(model.Outcome{ExitCode: exitKilled, Cause: model.CauseDiskFull, Detail: tasklog.Truncate(detail)}, detail)
}
