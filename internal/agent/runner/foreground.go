package runner

import (
	"context"
	"sync"
)

// position is the runnable that a task waits for.
type position struct {
	index    int
	runnable running // nil for a barrier
}

// foreground tells a guest where to go. It is empty while a runnable is being started, as during the pull of an image.
type foreground struct {
	mu      sync.Mutex
	current *position
	filled  chan struct{} // not nil while someone waits
}

// hold makes a position the current one, until leave is called.
func (f *foreground) hold(p position) (leave func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current = &p
	if f.filled != nil {
		close(f.filled)
		f.filled = nil
	}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.current = nil
	}
}

// await returns the current position, once there is one.
func (f *foreground) await(ctx context.Context) (position, error) {
	for ctx.Err() == nil {
		f.mu.Lock()
		current := f.current
		if current == nil && f.filled == nil {
			f.filled = make(chan struct{})
		}
		filled := f.filled
		f.mu.Unlock()
		if current != nil {
			return *current, nil
		}
		select {
		case <-filled:
		case <-ctx.Done():
		}
	}
	return position{}, context.Cause(ctx)
}
