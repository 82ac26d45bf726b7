// Package engine is the one loop that changes jobs and nodes. The decisions are made by
// package state. This package gives it leadership, an inbox, a database and a clock.
//
// A term lasts from taking the leader's lock to the first failed statement. Each turn of a
// term applies what is in the inbox, schedules, writes one transaction, and only then
// answers callers and agents. The next term reads everything from Postgres again.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Options set an engine up.
type Options struct {
	Store *store.Store
	// Lease is how long a node may be silent before its tasks are given up.
	Lease time.Duration
	// Provision runs beside each term, until its context ends. It may be nil.
	Provision func(context.Context, poolapi.Engine) error
	// Duties also run beside each term. They cannot fail.
	Duties []func(context.Context)
	// Address is where the other servers reach this one while it leads.
	Address store.Address
	Timings Timings
	Logger  *slog.Logger
}

// Timings are told how long things took, in seconds.
type Timings struct{ Pass, Commit, Start func(float64) }

// Engine is safe for concurrent use.
type Engine struct {
	Options
	Hub

	config  atomic.Pointer[model.ClusterConfig]
	lead    atomic.Pointer[Lead]
	fault   atomic.Pointer[error]
	hasLock atomic.Bool // This is set from before a term has loaded.
	live    liveSnapshot

	mu        sync.Mutex
	current   *term         // It is nil between terms.
	nextBegun chan struct{} // It is closed when the next term begins.
}

// New returns an engine that does nothing until it is run.
func New(ctx context.Context, opts Options) (*Engine, error) {
	e := &Engine{Options: opts, nextBegun: make(chan struct{})}
	return e, e.readConfig(ctx)
}

func (e *Engine) readConfig(ctx context.Context) error {
	var config model.ClusterConfig
	old := e.config.Load()
	if err := e.Store.Setting(ctx, store.ClusterSetting, &config); err != nil {
		return err
	}
	e.config.CompareAndSwap(old, &config) // A term may have published a newer one meanwhile.
	return nil
}

// Config is the cluster file as last committed. It must not be changed.
func (e *Engine) Config() *model.ClusterConfig { return e.config.Load() }

// Fault is the error that ended this engine's last term. It is nil once a later term has
// committed, or another server leads.
func (e *Engine) Fault() error {
	fault := e.fault.Load()
	if fault == nil || e.Leader() != nil {
		return nil
	}
	return *fault
}

// Run serves one term as leader after another, until ctx ends.
func (e *Engine) Run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	// Without this, a panic would wait for ever, and leave a server that neither works nor exits.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	following.Go(func() { e.follow(ctx) })

	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 20 * time.Millisecond
	pauses.MaxInterval = time.Second
	for {
		began := time.Now()
		err := e.serveTerm(ctx)
		if ctx.Err() != nil {
			return
		}
		e.fault.Store(&err)
		e.Logger.Error("the engine starts again from the database", "error", err)
		if time.Since(began) > time.Minute {
			pauses.Reset()
		}
		if !sleep(ctx, pauses.NextBackOff()) {
			return
		}
	}
}

func (e *Engine) serveTerm(ctx context.Context) error {
	leader, err := e.Store.Lead(ctx)
	if err != nil {
		return err
	}
	e.hasLock.Store(true)
	defer e.hasLock.Store(false)
	defer leader.Resign()
	ctx, end := context.WithCancelCause(ctx)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer end(nil)

	t := newTerm(ctx, e, leader)
	if err := t.load(); err != nil {
		return err
	}
	if err := t.restorePools(); err != nil {
		return err
	}
	if err := leader.Announce(ctx, e.Address); err != nil {
		return err
	}
	e.Logger.Info("this server leads", "jobs", t.machine.Load().Jobs, "nodes", len(t.machine.Nodes()))
	e.beginTerm(t)
	defer e.endTerm(t)

	beside.Go(t.hearNudges)
	if e.Provision != nil {
		beside.Go(func() {
			err := e.Provision(ctx, pools{t})
			end(errors.Join(errors.New("the provisioner has stopped"), err))
		})
	}
	for _, duty := range e.Duties {
		beside.Go(func() { duty(ctx) })
	}
	return t.run()
}

func (e *Engine) beginTerm(t *term) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.current = t
	close(e.nextBegun)
	e.nextBegun = make(chan struct{})
	e.wakeAll() // The last leader may have committed since this server last looked.
}

func (e *Engine) endTerm(t *term) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.current = nil
	close(t.over)
	e.wakeAll() // The last commit may have gone through, though it returned an error.
}

// Leading reports whether this engine is the one that runs now.
func (e *Engine) Leading() bool {
	t, _ := e.currentTerm()
	return t != nil
}

func (e *Engine) currentTerm() (t *term, nextBegun <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.current, e.nextBegun
}

var errNoTerm = model.Unavailable.Errorf("the scheduler is restarting or cannot reach its database; try again")

// termTimeout is how long a caller waits for a term to begin.
const termTimeout = 5 * time.Second

func (e *Engine) awaitTerm(ctx context.Context) (*term, error) {
	t, nextBegun := e.currentTerm()
	if t != nil {
		return t, nil
	}
	select {
	case <-nextBegun:
		return e.awaitTerm(ctx)
	case <-time.After(termTimeout):
		return nil, errNoTerm
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// sleep reports false if ctx has ended first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// signal wakes the reader of a channel that has room for one value.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
