package storageapi

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// The limits on what is under way on one server. One holder, which is usually a project, gets half of each.
const (
	maxTransfers = 512
	maxCalls     = 128
	maxBatches   = 32
	// slotTimeout is how long a request waits for its turn. Clients do not repeat every upload
	// that is turned away, so a burst has to queue.
	slotTimeout = 30 * time.Second
)

// limiter bounds the requests of one kind that are under way, and keeps half of its slots from any one holder.
type limiter struct {
	what  string
	limit int64
	all   *semaphore.Weighted

	mutex  sync.Mutex
	shares map[string]*share
}

// share is one holder's part of a limiter. It exists while a request holds or awaits it.
type share struct {
	*semaphore.Weighted
	requests int
}

func newLimiter(what string, limit int64) *limiter {
	return &limiter{what: what, limit: limit, all: semaphore.NewWeighted(limit), shares: map[string]*share{}}
}

// acquire waits for a slot.
func (l *limiter) acquire(ctx context.Context, holder string) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, slotTimeout)
	defer cancel()
	own := l.join(holder)
	if own.Acquire(ctx, 1) != nil {
		l.leave(holder)
		return nil, refuse(tooMany, "you have %d %s under way already; try again", l.limit/2, l.what)
	}
	if l.all.Acquire(ctx, 1) != nil {
		own.Release(1)
		l.leave(holder)
		return nil, refuse(unavailable, "the server is overloaded: %d %s are under way; try again", l.limit, l.what)
	}
	return func() {
		l.all.Release(1)
		own.Release(1)
		l.leave(holder)
	}, nil
}

func (l *limiter) join(holder string) *share {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	own := l.shares[holder]
	if own == nil {
		own = &share{Weighted: semaphore.NewWeighted(l.limit / 2)}
		l.shares[holder] = own
	}
	own.requests++
	return own
}

func (l *limiter) leave(holder string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	own := l.shares[holder]
	own.requests--
	if own.requests == 0 {
		delete(l.shares, holder)
	}
}
