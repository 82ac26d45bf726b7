package step

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// Allocation shares a job's CPUs among its steps.
type Allocation struct {
	whole []int // the CPUs of each node

	mu       sync.Mutex
	free     []int // those that no step holds
	nextStep int
	freed    chan struct{} // closed and replaced when a step ends
}

// NewAllocation returns an allocation whose nodes all have the same number of CPUs.
func NewAllocation(nodes, cpusPerNode int) *Allocation {
	whole := slices.Repeat([]int{cpusPerNode}, nodes)
	return &Allocation{whole: whole, free: slices.Clone(whole), freed: make(chan struct{})}
}

// ErrTooLarge refuses a step that the allocation could never hold.
var ErrTooLarge = errors.New("the step needs more CPUs than its job holds")

// Take waits until a step fits, and holds its CPUs until release is called.
func (a *Allocation) Take(ctx context.Context, ask *Ask) (_ Grant, release func(), _ error) {
	if ask.distribute(a.whole) == nil {
		return Grant{}, nil, ErrTooLarge
	}
	for ctx.Err() == nil {
		grant, freed := a.tryTake(ask)
		if grant != nil {
			return *grant, func() { a.release(ask, grant) }, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
	return Grant{}, nil, ctx.Err()
}

// tryTake returns a grant or, if the step does not fit now, a channel that says when to try again.
func (a *Allocation) tryTake(ask *Ask) (*Grant, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	available := a.free
	if ask.Overlap {
		available = a.whole
	}
	tasks := ask.distribute(available)
	if tasks == nil {
		return nil, a.freed
	}
	for node, count := range tasks {
		a.free[node] -= count * ask.heldPerTask()
	}
	grant := &Grant{Step: a.nextStep, Tasks: tasks}
	a.nextStep++
	return grant, nil
}

func (a *Allocation) release(ask *Ask, grant *Grant) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for node, count := range grant.Tasks {
		a.free[node] += count * ask.heldPerTask()
	}
	close(a.freed)
	a.freed = make(chan struct{})
}

// heldPerTask is how many CPUs each copy keeps from other steps.
func (ask *Ask) heldPerTask() int {
	if ask.Overlap {
		return 0
	}
	return ask.CPUsPerTask
}

// distribute deals the copies out in turn over the nodes with the most free CPUs. It returns
// how many each node gets, or nil if they do not fit.
func (ask *Ask) distribute(free []int) []int {
	if ask.Tasks < 1 || ask.CPUsPerTask < 1 {
		return nil
	}
	nodes := slices.DeleteFunc(slices.Clone(ask.Nodes), func(node int) bool {
		return node < 0 || node >= len(free) || free[node] < ask.CPUsPerTask
	})
	slices.SortStableFunc(nodes, func(a, b int) int { return free[b] - free[a] })
	if len(nodes) < ask.NodeCount {
		return nil
	}
	if ask.NodeCount > 0 {
		nodes = nodes[:ask.NodeCount]
	}
	tasks := make([]int, len(free))
	left := ask.Tasks
	for left > 0 {
		before := left
		for _, node := range nodes {
			hasCPUs := (tasks[node]+1)*ask.CPUsPerTask <= free[node]
			isBelowCap := ask.TasksPerNode == 0 || tasks[node] < ask.TasksPerNode
			if left > 0 && hasCPUs && isBelowCap {
				tasks[node]++
				left--
			}
		}
		if left == before {
			return nil
		}
	}
	return tasks
}
