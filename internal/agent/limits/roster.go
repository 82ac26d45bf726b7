package limits

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Task is a running task of this supervisor. Its functions must not wait for the task.
type Task struct {
	// EvictForMemory and EvictForProcesses kill the whole task.
	EvictForMemory    func(Eviction)
	EvictForProcesses func(used, share int64)
	// CheckOOMKills is called after the kernel has killed some process on the machine.
	CheckOOMKills func()
}

// roster holds this supervisor's running tasks, by the names of their groups.
type roster struct {
	woken chan struct{} // a task has been added

	mu    sync.Mutex
	tasks map[string]*Task
}

func newRoster() *roster { return &roster{woken: make(chan struct{}, 1), tasks: map[string]*Task{}} }

// Add guards the task in a group, until remove is called. The group may have its next task by then.
func (r *roster) Add(group string, task *Task) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tasks[group] = task
	select {
	case r.woken <- struct{}{}:
	default:
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.tasks[group] == task {
			delete(r.tasks, group)
		}
	}
}

// current returns the tasks. A group may pass to its next task while cgroups are read, so call it before that.
func (r *roster) current() map[string]*Task {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.tasks)
}

// awaitTask waits while there is no task. It reports false once ctx has ended.
func (r *roster) awaitTask(ctx context.Context) bool {
	if !r.hasTasks() {
		select {
		case <-r.woken:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func (r *roster) hasTasks() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.woken: // The answer covers the tasks that were added so far.
	default:
	}
	return len(r.tasks) > 0
}

func sleep(ctx context.Context, duration time.Duration, interrupt <-chan struct{}) {
	select {
	case <-time.After(duration):
	case <-interrupt:
	case <-ctx.Done():
	}
}
