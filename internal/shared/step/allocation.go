package step

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Allocation shares a job's CPUs among its steps.
type Allocation struct {
	mu    sync.Mutex
	whole []int
	free  []int
	steps int
	freed chan struct{} // closed when a step ends
}

// NewAllocation has so many nodes of so many CPUs.
func NewAllocation(nodes, cpus int) *Allocation {
	whole := slices.Repeat([]int{cpus}, nodes)
	return &Allocation{whole: whole, free: slices.Clone(whole), freed: make(chan struct{})}
}

// ErrTooLarge refuses a step that the allocation could never hold.
var ErrTooLarge = errors.New("More processors requested than permitted") //nolint:staticcheck // Slurm's words

// Take waits until a step fits, and holds its CPUs until release is called.
func (a *Allocation) Take(ctx context.Context, ask *Ask) (grant Grant, release func(), err error) {
	if ask.place(a.whole) == nil {
		return grant, nil, ErrTooLarge
	}
	for ctx.Err() == nil {
		a.mu.Lock()
		grant, freed := Grant{Step: a.steps, Tasks: ask.place(a.free)}, a.freed
		if ask.Overlap {
			grant.Tasks = ask.place(a.whole)
		}
		if grant.Tasks != nil {
			a.steps++
			a.move(ask, grant, -1)
			a.mu.Unlock()
			return grant, func() {
				a.mu.Lock()
				defer a.mu.Unlock()
				a.move(ask, grant, +1)
				close(a.freed)
				a.freed = make(chan struct{})
			}, nil
		}
		a.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
	return grant, nil, ctx.Err()
}

func (a *Allocation) move(ask *Ask, grant Grant, sign int) {
	for node, tasks := range grant.Tasks {
		if !ask.Overlap {
			a.free[node] += sign * tasks * ask.CPUsPerTask
		}
	}
}

// place deals the copies out over the nodes with most room, or returns nil.
func (ask *Ask) place(free []int) []int {
	if ask.Tasks < 1 || ask.CPUsPerTask < 1 {
		return nil
	}
	nodes := slices.DeleteFunc(slices.Clone(ask.Nodes), func(node int) bool { return node < 0 || node >= len(free) || free[node] < ask.CPUsPerTask })
	slices.SortStableFunc(nodes, func(a, b int) int { return free[b] - free[a] })
	if len(nodes) < ask.NodeCount {
		return nil
	} else if ask.NodeCount > 0 {
		nodes = nodes[:ask.NodeCount]
	}
	tasks := make([]int, len(free))
	for left := ask.Tasks; left > 0; {
		before := left
		for _, node := range nodes {
			if left > 0 && (tasks[node]+1)*ask.CPUsPerTask <= free[node] && (ask.TasksPerNode == 0 || tasks[node] < ask.TasksPerNode) {
				tasks[node], left = tasks[node]+1, left-1
			}
		}
		if left == before {
			return nil
		}
	}
	return tasks
}

// Counts writes a number for each node as Slurm's variables do: 2(x3),1.
func Counts(numbers []int) string {
	var runs []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0] {
			n++
		}
		if runs = append(runs, strconv.Itoa(numbers[0])); n > 1 {
			runs[len(runs)-1] += "(x" + strconv.Itoa(n) + ")"
		}
		numbers = numbers[n:]
	}
	return strings.Join(runs, ",")
}
