package provisioner

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/store"
)

// The defaults of Options.
const (
	DefaultPoll         = 3 * time.Second
	DefaultSetupTimeout = 15 * time.Minute
)

// Store is what the provisioner reads and writes outside the engine's commits. A *store.Store is one.
type Store interface {
	Installation(context.Context) (string, error)
	Machines(context.Context) ([]store.Machine, error)
	HasMachines(ctx context.Context, request string) (bool, error)
	ClaimMachine(ctx context.Context, request, name, agentID string) (store.Machine, bool, error)
	ReportSetup(ctx context.Context, request, name, bootID, step, failure string) (bool, error)
	Setups(ctx context.Context, names []string) ([]store.Setup, error)
	JobSpec(ctx context.Context, job int64) ([]byte, error)
	JobInstances(ctx context.Context, job int64) ([][]byte, error)
}

// Options are what a Reconciler needs.
type Options struct {
	Store Store
	// AdvertiseURL is where machines reach the server, and CACert what they trust there.
	AdvertiseURL string
	CACert       []byte
	// AgentProgram is the path of the program that machines download and run.
	AgentProgram string
	// Key signs machines' tokens. All servers of an installation have the same.
	Key    []byte
	Logger *slog.Logger

	// Poll is how often a back end is read while jobs use it. All other pauses follow from it.
	Poll time.Duration
	// SetupTimeout is how long a machine may take to boot, and for each step of its set-up.
	SetupTimeout time.Duration
}

// WithDefaults fills in the options that are not set.
func (o Options) WithDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.Poll = cmp.Or(o.Poll, DefaultPoll)
	o.SetupTimeout = cmp.Or(o.SetupTimeout, DefaultSetupTimeout)
	return o
}

// Reconciler keeps the pools' machines in step with what jobs need. Run is for
// the leader; any server may call the other methods.
type Reconciler struct {
	options   Options
	providers []Provider
	reported  chan struct{}                  // a machine has told this server of its set-up
	engine    atomic.Pointer[poolapi.Engine] // set while Run runs
}

// New makes a Reconciler with one provider for each kind of machine.
func New(options Options, providers ...Provider) *Reconciler {
	return &Reconciler{options: options.WithDefaults(), providers: providers, reported: make(chan struct{}, 1)}
}

// Run reconciles until ctx ends or the engine's term is over. After any other
// failure it starts again from what is committed.
func (r *Reconciler) Run(ctx context.Context, engine poolapi.Engine) error {
	current := &engine
	r.engine.Store(current)
	defer r.engine.CompareAndSwap(current, nil)
	loops, ctx := errgroup.WithContext(ctx)
	var terms []*Term
	for i, provider := range r.providers {
		term := &Term{options: r.options, engine: engine, kind: provider.Kind(), takesStrays: i == 0, changed: make(chan struct{}, 1)}
		terms = append(terms, term)
		loops.Go(func() error { return r.keepServing(ctx, provider, term) })
	}
	r.relayChanges(ctx, engine, terms)
	return loops.Wait()
}

func (r *Reconciler) keepServing(ctx context.Context, provider Provider, term *Term) error {
	for {
		err := provider.Serve(ctx, term)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// The engine's calls fail only once its term is over.
		if _, termErr := term.engine.View(ctx); termErr != nil {
			return termErr
		}
		r.options.Logger.Warn("the provisioner starts again", "error", err)
		select {
		case <-time.After(r.options.Poll):
		case <-ctx.Done():
		}
	}
}
