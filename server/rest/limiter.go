package rest

import "github.com/candor-batch/candor/internal/model"

// Past these limits a request is turned away at once, so that overload makes no queue grow.
const (
	// MaxOrdinary bounds the requests of the class Ordinary that are under way.
	MaxOrdinary  = 512
	maxLongLived = 10_000
)

// Limiter bounds the number of requests that are under way. A nil Limiter admits all.
type Limiter chan struct{}

// NewLimiter returns one that admits so many requests at once.
func NewLimiter(limit int) Limiter { return make(Limiter, limit) }

// Acquire takes a slot, which Release gives back. It never waits.
func (l Limiter) Acquire() error {
	if l == nil {
		return nil
	}
	select {
	case l <- struct{}{}:
		return nil
	default:
		return model.Unavailable.Errorf("the server is overloaded: %d such requests are under way; try again", cap(l))
	}
}

// Release must follow each Acquire that has succeeded.
func (l Limiter) Release() {
	if l != nil {
		<-l
	}
}
