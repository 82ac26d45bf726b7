// Package lease tells an agent for how long it may run its tasks before the server
// could start them elsewhere, and keeps the clock of those tasks. It is internal to Candor.
package lease

import (
	"context"
	"sync"
	"time"
)

// Lease is a clock that stands still from a deadline until the next Grant. It
// works the pause out from the deadline rather than being told of it, so it is
// right also in an agent that was frozen meanwhile.
type Lease struct {
	mu      sync.Mutex
	zero    time.Time // when the clock would have read 0, had it never stood
	until   time.Time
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
	if stood := now.Sub(l.until); stood > 0 {
		l.zero = l.zero.Add(stood)
	}
	if l.until = until; until.Before(now) {
		l.until = now
	}
	close(l.granted)
	l.granted = make(chan struct{})
}

// Extend moves the deadline on, and reports whether it was in time to. After a
// lapse only the server's word on each task, and so a Grant, will do.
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

// Left is the time to the deadline: 0 or less once the lease has lapsed.
func (l *Lease) Left() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.until)
}

// Now is the time for which the clock has run.
func (l *Lease) Now() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(time.Since(l.zero), l.until.Sub(l.zero))
}

// Await waits until the lease holds, and fails if ctx has ended by then.
func (l *Lease) Await(ctx context.Context) error {
	for ctx.Err() == nil {
		l.mu.Lock()
		holds, granted := time.Now().Before(l.until), l.granted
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
