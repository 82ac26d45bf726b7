package step

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
)

// Devices has some of a job's devices on one node. For each resource, it lists their ascending
// positions among the job's devices of that resource there.
type Devices map[string][]int

// Has reports whether the device at a position is among them.
func (d Devices) Has(resource string, position int) bool {
	return slices.Contains(d[resource], position)
}

// Resources is what a job or a step has on one node.
type Resources struct {
	CPUs         int
	MemoryMiB    int // Uncounted for a job that has named no amount
	Devices      Devices
	SpareDevices bool // see model.Steps
	// IsInteractive says that the node applies a launch's FromOutside and a copy's Terminal. An earlier release ignores them.
	IsInteractive bool
}

// Uncounted stands for memory that no steps can use up.
const Uncounted = math.MaxInt

// Share is a step's part of one node.
type Share struct {
	Resources
	Tasks int
}

func (r Resources) clone() Resources {
	r.Devices = maps.Clone(r.Devices)
	return r
}

func (r *Resources) subtract(part Resources) {
	r.CPUs -= part.CPUs
	r.MemoryMiB -= part.MemoryMiB
	for resource, taken := range part.Devices {
		r.Devices[resource] = slices.DeleteFunc(slices.Clone(r.Devices[resource]), func(i int) bool { return slices.Contains(taken, i) })
	}
}

func (r *Resources) add(part Resources) {
	r.CPUs += part.CPUs
	r.MemoryMiB += part.MemoryMiB
	for resource, freed := range part.Devices {
		all := slices.Concat(r.Devices[resource], freed)
		slices.Sort(all)
		r.Devices[resource] = all
	}
}

// Allocation shares a job's CPUs, memory and devices among its steps.
type Allocation struct {
	whole []Resources

	mu       sync.Mutex
	free     []Resources // what no step holds
	nextStep int
	freed    chan struct{} // closed and replaced when a step ends
}

// NewAllocation takes what the job has on each of its nodes.
func NewAllocation(whole []Resources) *Allocation {
	a := &Allocation{whole: whole, freed: make(chan struct{})}
	for _, node := range whole {
		a.free = append(a.free, node.clone())
	}
	return a
}

// Whole returns what the job has on each of its nodes.
func (a *Allocation) Whole() []Resources { return a.whole }

// ErrTooLarge refuses a step that the allocation could never hold.
var ErrTooLarge = errors.New("the step needs more than its job holds")

// Take waits until a step fits, and holds its shares until release is called. If it has to wait, it calls onWait first.
func (a *Allocation) Take(ctx context.Context, ask *Ask, onWait func()) (_ Grant, release func(), _ error) {
	if !ask.Fits(a.whole) {
		return Grant{}, nil, ErrTooLarge
	}
	onWait = sync.OnceFunc(onWait)
	for ctx.Err() == nil {
		grant, freed := a.tryTake(ask)
		if grant != nil {
			return *grant, func() { a.release(ask, grant) }, nil
		}
		onWait()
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
	shares := ask.distribute(a.whole, available)
	if shares == nil {
		return nil, a.freed
	}
	if !ask.Overlap {
		for node, share := range shares {
			a.free[node].subtract(share.Resources)
		}
	}
	grant := &Grant{Step: a.nextStep, Shares: shares}
	a.nextStep++
	return grant, nil
}

func (a *Allocation) release(ask *Ask, grant *Grant) {
	if ask.Overlap {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for node, share := range grant.Shares {
		a.free[node].add(share.Resources)
	}
	close(a.freed)
	a.freed = make(chan struct{})
}
