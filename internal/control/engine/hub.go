package engine

import (
	"slices"
	"sync"
)

// News is a set of things that can happen to a job.
type News uint8

// The kinds of news.
const (
	Changed News = 1 << iota
	Finished
	Logged
)

// Hub wakes those who wait for news of a job. It carries no data, so a slow
// reader costs nothing: whoever wakes reads the database.
type Hub struct {
	mu       sync.Mutex
	watchers map[int64][]*watcher
}

type watcher struct {
	wanted News
	woken  chan struct{}
}

// Watch delivers a value after such news has been committed. Call it before the
// first look at the job.
func (h *Hub) Watch(job int64, wanted News) (woken <-chan struct{}, stop func()) {
	w := &watcher{wanted, make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[int64][]*watcher{}
	}
	h.watchers[job] = append(h.watchers[job], w)
	return w.woken, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.watchers[job] = slices.DeleteFunc(h.watchers[job], func(other *watcher) bool { return other == w }); len(h.watchers[job]) == 0 {
			delete(h.watchers, job)
		}
	}
}

// Notify wakes the watchers of a job.
func (h *Hub) Notify(job int64, news News) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, w := range h.watchers[job] {
		if w.wanted&news != 0 {
			signal(w.woken)
		}
	}
}

// notifyAll is for a commit whose fate is unknown.
func (h *Hub) notifyAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, watchers := range h.watchers {
		for _, w := range watchers {
			signal(w.woken)
		}
	}
}
