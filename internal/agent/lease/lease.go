// Package lease tells an agent for how long it may run its tasks before the server
// could start them elsewhere, and keeps the clock of those tasks. It is internal to Candor.
package lease

import (
	"context"
	"sync"
	"time"
)

// Lease is a clock that runs until a deadline and then stands still until the next Grant.
// Nobody has to tell it that the deadline has passed, so it is right even in an agent
// that was frozen at the time.
type Lease struct {
	mu      sync.Mutex
	zero    time.Time     // the clock's origin, moved forward by the length of each stop
	until   time.Time     // the deadline
	granted chan struct{} // closed by the next Grant
}

// New returns a Lease that has lapsed.
func New() *Lease {
	now := time.Now()
	return &Lease{zero: now, until: now, granted: make(chan struct{})}
}

// Grant lets the clock run until a deadline.
func (l *Lease) Grant(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if stopped := now.Sub(l.until); stopped > 0 {
		l.zero = l.zero.Add(stopped)
	}
	l.until = until
	if until.Before(now) { // The clock must not run backwards.
		l.until = now
	}
	close(l.granted)
	l.granted = make(chan struct{})
}

// Extend moves the deadline forward. It returns false if the lease has already lapsed. The
// server must then say which tasks are still this node's, after which the agent calls Grant.
func (l *Lease) Extend(until time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !time.Now().Before(l.until) {
		return false
	}
	if until.After(l.until) {
		l.until = until
	}
	return true
}

// Left returns the time until the deadline, which is 0 or less once the lease has lapsed.
func (l *Lease) Left() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.until)
}

// Now returns how long the clock has run, without the times when it stood still.
func (l *Lease) Now() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(time.Since(l.zero), l.until.Sub(l.zero))
}

// Await waits until the lease holds, and fails if ctx has ended by then.
func (l *Lease) Await(ctx context.Context) error {
	for ctx.Err() == nil {
		l.mu.Lock()
		holds := time.Now().Before(l.until)
		granted := l.granted
		l.mu.Unlock()
		if holds {
			break
		}
		select {
		case <-granted:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// SleepUntil waits until the clock reads at, or fails when ctx ends.
func (l *Lease) SleepUntil(ctx context.Context, at time.Duration) error {
	for l.Now() < at {
		if err := l.Await(ctx); err != nil {
			return err
		}
		select {
		case <-time.After(at - l.Now()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
