// Package engine is the one loop that changes the state of jobs and nodes. It is
// internal to Candor.
//
// Each turn of the loop drains the inbox, applies it, schedules, writes one
// transaction, and only then answers callers and agents. If a commit fails, the
// term ends, and the next one reads everything from Postgres again.
package engine

import (
	"cmp"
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
	// Duties do the same, and cannot fail.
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

	config atomic.Pointer[model.ClusterConfig]
	census census
	lead   atomic.Pointer[Lead]
	fault  atomic.Pointer[error] // what ended the last term, until a later one has committed
	locked atomic.Bool           // it has the leader's lock, though its term may still be loading

	mu      sync.Mutex
	current *term         // nil between terms
	begun   chan struct{} // closed when the next term begins
}

// New returns an engine that does nothing until it is run.
func New(ctx context.Context, opts Options) (*Engine, error) {
	e := &Engine{Options: opts, begun: make(chan struct{})}
	return e, e.readConfig(ctx)
}

func (e *Engine) readConfig(ctx context.Context) error {
	var config model.ClusterConfig
	old := e.config.Load()
	if err := e.Store.Setting(ctx, store.ClusterSetting, &config); err != nil {
		return err
	}
	e.config.CompareAndSwap(old, &config) // not over what a term has published meanwhile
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
	following.Go(func() { e.follow(ctx) })
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 20*time.Millisecond, time.Second
	for {
		began := time.Now()
		err := e.serveTerm(ctx)
		if ctx.Err() != nil {
			return
		}
		e.fault.Store(&err)
		e.Logger.Error("the engine starts again from the database", "error", err)
		if time.Since(began) > time.Minute {
			pause.Reset()
		}
		select {
		case <-time.After(pause.NextBackOff()):
		case <-ctx.Done():
			return
		}
	}
}

func (e *Engine) serveTerm(ctx context.Context) error {
	leader, err := e.Store.Lead(ctx)
	if err != nil {
		return err
	}
	e.locked.Store(true)
	defer e.locked.Store(false)
	defer leader.Resign()
	ctx, end := context.WithCancelCause(ctx)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer end(nil)

	t := newTerm(ctx, e, leader)
	if err := cmp.Or(t.load(), leader.Announce(ctx, e.Address)); err != nil {
		return err
	}
	e.Logger.Info("this server leads", "jobs", len(t.jobs), "nodes", len(t.nodes))
	beside.Go(t.hearNudges)
	e.setTerm(t)
	defer t.close()
	defer e.setTerm(nil)
	if e.Provision != nil {
		beside.Go(func() {
			end(errors.Join(errors.New("the provisioner has stopped"), e.Provision(ctx, pools{t})))
		})
	}
	for _, duty := range e.Duties {
		beside.Go(func() { duty(ctx) })
	}
	return t.run()
}

func (e *Engine) setTerm(t *term) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current = t; t != nil {
		close(e.begun)
		e.begun = make(chan struct{})
	}
}

// Leading reports whether this engine is the one that runs now.
func (e *Engine) Leading() bool {
	t, _ := e.termNow()
	return t != nil
}

func (e *Engine) termNow() (*term, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.current, e.begun
}

var errAway = model.Unavailable.Errorf("the scheduler is restarting or cannot reach its database; try again")

// termPatience is how long a caller waits for a term to begin.
const termPatience = 5 * time.Second

func (e *Engine) awaitTerm(ctx context.Context) (*term, error) {
	t, begun := e.termNow()
	if t != nil {
		return t, nil
	}
	select {
	case <-begun:
		return e.awaitTerm(ctx)
	case <-time.After(termPatience):
		return nil, errAway
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// do has the loop make a change, and then, once that is committed, read an answer.
// Either function may be nil. A change that returns an error must have changed nothing.
func do[T any](ctx context.Context, e *Engine, change func(*term) error, answer func(*term) T) (result T, err error) {
	t, err := e.awaitTerm(ctx)
	if err != nil {
		return result, err
	}
	var read T // the loop may write it after the caller has given up
	r := request{change: change}
	if answer != nil {
		r.answer = func(t *term) { read = answer(t) }
	}
	if err := t.call(ctx, r); err != nil {
		return result, err
	}
	return read, nil
}

// change is do without an answer.
func (e *Engine) change(ctx context.Context, change func(*term) error) error {
	_, err := do[struct{}](ctx, e, change, nil)
	return err
}
