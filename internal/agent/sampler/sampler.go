// Package sampler measures what running attempts use, and samples the process trees of their steps.
// It is internal to Candor.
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

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/profile"
)

// DefaultInterval is the time between samples, unless a job says otherwise.
const DefaultInterval = time.Second

// Target is a process tree to sample.
type Target struct {
	PID  int // of the tree's root; 0 if the agent cannot see that process
	Mark uint64

	// InCgroup says that the cgroups which were added to the attempt's Meter count the tree.
	InCgroup bool

	Step     string
	Rank     int
	Profile  string // as in agentproto.Assignment
	Interval time.Duration
	// WithNode adds the series that a step has once on each node.
	WithNode bool
	GPUs     []string
	Report   func(*agentproto.Samples)
}

// Sampler samples all targets on one node. It takes no samples until Run is called.
type Sampler struct {
	woken chan struct{}

	mu      sync.Mutex
	watches map[*Watch]struct{}
	copies  map[stepKey][]*Watch // of the steps whose storage is sampled
	next    time.Time            // when the loop wakes; zero if it has nothing to do
	meters  map[*Meter]struct{}
	// nextRound is when the meters are read, and scanTime when a round last listed all processes.
	nextRound, scanTime time.Time
	index               processIndex
	node                node
}

// New returns a sampler that reads the kernel's /proc and /sys below root.
func New(root string) *Sampler {
	return &Sampler{
		woken:   make(chan struct{}, 1),
		watches: map[*Watch]struct{}{},
		copies:  map[stepKey][]*Watch{},
		meters:  map[*Meter]struct{}{},
		index:   newProcessIndex(),
		node:    node{root: root},
	}
}

// stepKey is the same for all copies of one attempt's step.
type stepKey struct {
	meter *Meter
	step  string
}

func (w *Watch) stepKey() stepKey { return stepKey{meter: w.meter, step: w.Step} }

// forgetCopy takes a watch from the copies of its step. The caller holds s.mu.
func (s *Sampler) forgetCopy(w *Watch) {
	key := w.stepKey()
	s.copies[key] = slices.DeleteFunc(s.copies[key], func(other *Watch) bool { return other == w })
	if len(s.copies[key]) == 0 {
		delete(s.copies, key)
	}
}

// Watch is the sampling of one Target.
type Watch struct {
	Target
	sampler *Sampler
	began   time.Time
	meter   *Meter
	due     time.Time // zero if it takes no samples
	ended   bool
	indexed bool // the sampler's processIndex knows of it
	pids    []int

	tree    tree
	memory  stepMemory
	traffic traffic
	storage counters // what is not yet in a sample of storage
	showsIO bool
	series  []*series

	// These count the CPU time of a tree outside cgroups for the Meter, which reads it at its own times.
	counted tree
	cpuTime time.Duration
}

// Watch begins to sample a step of the attempt. One that ends before its first sample costs next to nothing.
func (m *Meter) Watch(t Target) *Watch {
	s := m.sampler
	now := time.Now()
	t.Interval = cmp.Or(t.Interval, DefaultInterval)
	w := &Watch{Target: t, sampler: s, meter: m, began: now, tree: tree{listed: now, sampled: now}}
	w.Report = func(part *agentproto.Samples) {
		m.reportPeak()
		t.Report(part)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches[w] = struct{}{}
	for _, other := range m.watches {
		other.memory.hasCompany = true
	}
	m.watches = append(m.watches, w)
	w.memory.hasCompany = w.hasCompany()
	if w.memory.hasCompany {
		w.memory.ofOthers = m.held
	}
	if t.Profile == "none" {
		return w
	}

	w.due = w.dueAfter(now)
	if t.Profile != "" {
		w.due = now.Add(min(t.Interval, firstSample))
	}
	if w.wantsNodeSeries() && t.PID != 0 {
		// These readings are the baseline for the first sample, which also reports any error.
		w.traffic, _ = readTraffic(t.PID)
		_, _ = s.node.watts(time.Now())
	}
	if t.Profile == "all" {
		s.copies[w.stepKey()] = append(s.copies[w.stepKey()], w)
	}
	s.wakeBy(w.due)
	return w
}

// wakeBy has the loop run no later than at a time. The caller holds s.mu.
func (s *Sampler) wakeBy(due time.Time) {
	if s.next.IsZero() || due.Before(s.next) {
		s.next = due
		select {
		case s.woken <- struct{}{}:
		default:
		}
	}
}

// firstSample is how soon a profiled step is first sampled, so that even a short one has a sample.
const firstSample = 100 * time.Millisecond

// wantsNodeSeries reports whether the watch also samples storage, network, power and GPUs.
func (w *Watch) wantsNodeSeries() bool { return w.Profile == "all" && w.WithNode }

// dueAfter returns the multiple of the interval that is nearest to one interval after t.
func (w *Watch) dueAfter(t time.Time) time.Time {
	pastMultiple := time.Duration(t.Add(w.Interval/2).UnixNano() % int64(w.Interval))
	return t.Add(w.Interval*3/2 - pastMultiple)
}

// End stops the sampling and reports the remaining samples. It takes what the kernel has told of the
// tree's root once that was reaped, if anything, and returns the most bytes that the step has held.
func (w *Watch) End(reaped model.Usage) (peakBytes int64) {
	s := w.sampler
	s.mu.Lock()
	defer s.mu.Unlock()
	w.ended = true
	w.due = time.Time{}
	sinceSample := w.finishMemory(reaped.PeakMemoryBytes)
	if w.InCgroup {
		s.forget(w)
		w.meter.watches = slices.DeleteFunc(w.meter.watches, func(other *Watch) bool { return other == w })
	} else { // The meter goes on counting its daemons.
		w.cpuTime = max(w.cpuTime, time.Duration(reaped.CPUTime))
	}
	if w.Profile == "all" {
		s.forgetCopy(w)
	}
	for _, series := range w.series {
		if series.name == profile.Tasks {
			series.raiseLast(profile.RSS, float64(sinceSample>>10))
		}
		series.flush(time.Now())
	}
	return w.memory.peak
}

// forget stops looking for a watch's processes. The caller holds s.mu.
func (s *Sampler) forget(w *Watch) {
	delete(s.watches, w)
	s.index.forget(w)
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

// sampleDue samples the watches and reads the meters that are due, and returns when the next ones are.
func (s *Sampler) sampleDue(ctx context.Context, now time.Time) (next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var due []*Watch
	for w := range s.watches {
		if !w.due.IsZero() && !w.due.After(now) {
			due = append(due, w)
		}
	}
	listed := time.Now()
	if len(due) > 0 {
		s.index.refresh(s.watches)
	}
	for _, w := range due {
		w.sample(ctx, listed)
		w.due = w.dueAfter(time.Now()) // After a late sample, the next one must not follow at once.
	}
	s.readMeters(now)
	next = s.nextRound
	for w := range s.watches {
		if !w.due.IsZero() && (next.IsZero() || w.due.Before(next)) {
			next = w.due
		}
	}
	s.next = next
	return next
}
