// Package fleet is the provisioner's policy for VMs. It is internal to Candor.
//
// It decides which VMs to order for a job, given the quotas, reservations and refusals of a
// cloud. It reaches the cloud only through [Backend], so that its tests run in memory.
//
// An order is one request for some machines. A survey is a snapshot of a cloud's machines,
// quotas and reservations.
package fleet

import (
	"context"
	"sync"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/provisioner"
)

// Fleet serves the pools whose machines are VMs.
type Fleet struct {
	options provisioner.Options
	open    Open
	program func() (string, error) // the SHA-256 of the agent's program

	mu       sync.Mutex
	backends map[model.CloudAccount]Backend

	readingsMu sync.Mutex
	readings   map[readingKey]*reading
}

// New makes a Fleet. It reaches no cloud until a pool names one.
func New(options provisioner.Options, open Open) *Fleet {
	return &Fleet{
		options: options.WithDefaults(), open: open, program: sync.OnceValues(options.HashProgram),
		backends: map[model.CloudAccount]Backend{}, readings: map[readingKey]*reading{},
	}
}

// Kind is the kind of machine that a Fleet makes.
func (*Fleet) Kind() model.MachineKind { return model.MachineVM }

// backend opens the back end of a pool's account, once.
func (f *Fleet) backend(ctx context.Context, pool model.Pool) (Backend, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	account := pool.CloudAccount()
	if backend := f.backends[account]; backend != nil {
		return backend, nil
	}
	installation, err := f.options.Store.Installation(ctx)
	if err != nil {
		return nil, err
	}
	// Credentials keep the context and refresh themselves with it, so it must outlive this call.
	backend, err := f.open(context.WithoutCancel(ctx), pool, installation)
	if err != nil {
		return nil, err
	}
	f.backends[account] = backend
	return backend, nil
}
