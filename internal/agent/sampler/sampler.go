// Package sampler measures the process trees of running steps. It is internal to Candor.
//
// One goroutine serves a whole node. Samples fall on multiples of their interval, so
// that all steps share one look at the list of processes.
package sampler

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/profile"
)

// DefaultInterval is the time between samples, unless a job says otherwise.
const DefaultInterval = time.Second

// Target is a process tree to sample.
type Target struct {
	PID  int // of its root; 0 if that cannot be seen
	Mark uint64

	Owner    any // tells the attempts apart
	Step     string
	Rank     int
	Profile  string // as in agentproto.Assignment
	Interval time.Duration
	// WithNode adds the series that a step has once on each node.
	WithNode bool
	GPUs     []string
	Report   func(*agentproto.Samples)
}

// Sampler is ready for use once Run runs.
type Sampler struct {
	woken chan struct{}

	mu      sync.Mutex
	watches map[*Watch]struct{}
	next    time.Time // when the loop wakes; zero if it has nothing to do
	census  census
	node    node
}

// New returns a sampler that reads the kernel's /proc and /sys below root.
func New(root string) *Sampler {
	return &Sampler{woken: make(chan struct{}, 1), watches: map[*Watch]struct{}{}, census: newCensus(), node: node{root: root}}
}

// Watch is the sampling of one Target.
type Watch struct {
	Target
	sampler *Sampler
	began   time.Time
	due     time.Time
	known   bool // to the census
	pids    []int

	lastTime time.Time
	last     counters
	peakRSS  int64
	traffic  traffic
	storage  counters
	series   []*series
}

// Watch begins to sample. A step that ends before its first sample costs next to nothing.
func (s *Sampler) Watch(t Target) *Watch {
	now := time.Now()
	t.Interval = cmp.Or(t.Interval, DefaultInterval)
	w := &Watch{Target: t, sampler: s, began: now, lastTime: now}
	if w.due = w.dueAfter(now); t.Profile == "none" {
		return w
	} else if t.Profile != "" {
		w.due = now.Add(min(t.Interval, firstSample))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.Profile == "all" && t.WithNode && t.PID != 0 {
		w.traffic, _ = readTraffic(t.PID) // a sample will say why not
		_, _ = s.node.watts(now)
	}
	if s.watches[w] = struct{}{}; s.next.IsZero() || w.due.Before(s.next) {
		s.next = w.due
		select {
		case s.woken <- struct{}{}:
		default:
		}
	}
	return w
}

// firstSample comes early for a profile, so that a short step has one.
const firstSample = 100 * time.Millisecond

func (w *Watch) dueAfter(t time.Time) time.Time {
	return t.Add(w.Interval*3/2 - time.Duration(t.Add(w.Interval/2).UnixNano()%int64(w.Interval)))
}

// End reports what is left, and returns the most bytes that were seen in use.
func (w *Watch) End() (peakBytes int64) {
	w.sampler.mu.Lock()
	defer w.sampler.mu.Unlock()
	delete(w.sampler.watches, w)
	w.sampler.census.forget(w)
	for _, s := range w.series {
		s.flush(time.Now())
	}
	return w.peakRSS
}

// Run samples until ctx ends.
func (s *Sampler) Run(ctx context.Context) {
	timer := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-s.woken:
		}
		if next := s.sampleDue(ctx, time.Now()); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
	}
}

func (s *Sampler) sampleDue(ctx context.Context, now time.Time) (next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var due []*Watch
	for w := range s.watches {
		if !w.due.After(now) {
			due, w.due = append(due, w), w.dueAfter(now)
		}
		if next.IsZero() || w.due.Before(next) {
			next = w.due
		}
	}
	if len(due) > 0 {
		s.census.take(s.watches)
	}
	for _, w := range due {
		w.sample(ctx, now)
	}
	s.next = next
	return next
}

func (w *Watch) sample(ctx context.Context, now time.Time) {
	if w.PID == 0 {
		w.add(profile.Tasks, now, nil, errHidden)
		return
	}
	c, alive := readTree(w.pids)
	if !alive {
		return
	}
	const mib = 1 << 20
	used, span, node := c.since(w.last), now.Sub(w.lastTime).Seconds(), &w.sampler.node
	w.last, w.lastTime, w.peakRSS = c, now, max(w.peakRSS, c.rss)
	cpu := float64(used.ticks) / ticksPerSecond
	w.add(profile.Tasks, now, []float64{
		node.megahertz(now), cpu, 100 * cpu / span, float64(c.rss >> 10), float64(c.virtual >> 10), float64(c.majorFaults),
		float64(used.charsRead) / mib, float64(used.charsWritten) / mib,
	}, nil)
	if w.Profile != "all" || !w.WithNode {
		return
	}
	w.sampleStorage(now)
	t, err := readTraffic(w.PID)
	w.add(profile.Network, now, t.since(w.traffic), err)
	w.traffic = t
	w.samplePower(ctx, now)
}

// sampleStorage covers all of the step's copies on this node.
func (w *Watch) sampleStorage(now time.Time) {
	var total counters
	for other := range w.sampler.watches {
		if other.Step == w.Step && other.Owner == w.Owner {
			total.add(other.last)
		}
	}
	used := total.since(w.storage)
	w.storage = total
	var err error
	if total.opaque {
		err = errOpaque
	}
	w.add(profile.Filesystem, now, []float64{float64(used.reads), float64(used.bytesRead) / (1 << 20), float64(used.writes), float64(used.bytesWritten) / (1 << 20)}, err)
}

func (w *Watch) samplePower(ctx context.Context, now time.Time) {
	node := &w.sampler.node
	watts, err := node.watts(now)
	load, gpuErr := node.load(ctx, w.GPUs)
	if gpuErr == nil && load.Watts >= 0 {
		watts, err = watts+load.Watts, nil
	}
	w.add(profile.Energy, now, []float64{watts, node.megahertz(now)}, err)
	if gpuErr == nil && min(load.Utilization, load.MemoryMiB) < 0 {
		gpuErr = errUntold
	}
	w.add(profile.GPU, now, []float64{load.Utilization, load.MemoryMiB}, gpuErr)
}

func (w *Watch) add(name string, now time.Time, values []float64, unavailable error) {
	at := slices.IndexFunc(w.series, func(s *series) bool { return s.name == name })
	if at < 0 {
		at, w.series = len(w.series), append(w.series, &series{target: &w.Target, name: name, group: 1, flushed: w.began})
	}
	if unavailable != nil {
		w.series[at].lack(unavailable)
		return
	}
	w.series[at].add(now, append([]float64{now.Sub(w.began).Round(time.Millisecond).Seconds(), float64(now.Unix())}, values...))
}
