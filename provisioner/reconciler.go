package provisioner

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// The defaults of Options.
const (
	DefaultPoll         = 3 * time.Second
	DefaultSetupTimeout = 15 * time.Minute
)

// Options are what a Reconciler needs.
type Options struct {
	Store *store.Store
	Open  Open
	Pods  Pods
	// AdvertiseURL is where machines reach the server, and CACert what they trust there.
	AdvertiseURL string
	CACert       []byte
	// Key signs machines' tokens. All servers of an installation have the same.
	Key    []byte
	Logger *slog.Logger

	// Poll is how often a cloud is read while jobs use it. All other pauses follow from it.
	Poll time.Duration
	// SetupTimeout is how long a machine may take to boot, and for each step of its set-up.
	SetupTimeout time.Duration
}

// Reconciler keeps the pools' machines in step with what jobs need. Run is for
// the leader; any server may call the other methods.
type Reconciler struct {
	options  Options
	program  func() (string, error)         // the SHA-256 of ProgramFile
	reported chan struct{}                  // a machine has told this server of its set-up
	engine   atomic.Pointer[poolapi.Engine] // while Run runs

	mu       sync.Mutex
	backends map[account]Backend
}

// New makes a Reconciler. It reaches no cloud until a pool names one.
func New(options Options) *Reconciler {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	options.Poll = cmp.Or(options.Poll, DefaultPoll)
	options.SetupTimeout = cmp.Or(options.SetupTimeout, DefaultSetupTimeout)
	return &Reconciler{options: options, program: sync.OnceValues(hashProgram), reported: make(chan struct{}, 1), backends: map[account]Backend{}}
}

// Run reconciles until ctx ends or the engine's term is over. After any other
// failure it starts again from what is committed.
func (r *Reconciler) Run(ctx context.Context, engine poolapi.Engine) error {
	vms, pods := newShare(engine, false), newShare(engine, true)
	current := new(poolapi.Engine(vms))
	r.engine.Store(current)
	defer r.engine.CompareAndSwap(current, nil)
	loops, ctx := errgroup.WithContext(ctx)
	loops.Go(func() error { return r.keepServing(ctx, vms, r.serve) })
	loops.Go(func() error { return r.keepServing(ctx, pods, r.options.Pods.Serve) })
	relayChanges(ctx, engine, vms, pods)
	return loops.Wait()
}

func (r *Reconciler) keepServing(ctx context.Context, engine poolapi.Engine, serve func(context.Context, poolapi.Engine) error) error {
	for {
		err := serve(ctx, engine)
		if _, over := engine.View(ctx); over != nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), over)
		}
		r.options.Logger.Warn("the provisioner starts again", "error", err)
		select {
		case <-time.After(r.options.Poll):
		case <-ctx.Done():
		}
	}
}

// account is what pools have in common if they share quotas and machines' names.
type account struct{ project, endpoint string }

func accountOf(pool model.Pool) account {
	return account{pool.GCE.Project, pool.GCE.Endpoint}
}

func (r *Reconciler) backend(ctx context.Context, pool model.Pool) (Backend, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if backend := r.backends[accountOf(pool)]; backend != nil {
		return backend, nil
	}
	installation, err := r.options.Store.Installation(ctx)
	if err != nil {
		return nil, err
	}
	// Credentials keep the context, and refresh themselves with it.
	backend, err := r.options.Open(context.WithoutCancel(ctx), pool, installation)
	if err == nil {
		r.backends[accountOf(pool)] = backend
	}
	return backend, err
}
