package engine

import (
	"maps"
	"slices"
	"sync"

	"github.com/candor-batch/candor/store"
)

// News is a set of things that can happen to a job.
type News uint8

// The kinds of news.
const (
	Changed News = 1 << iota
	Finished
	Logged

	allNews = Changed | Finished | Logged
)

// Hub wakes those who wait for news of a job. It carries no data, so a slow reader costs
// nothing: whoever wakes reads the database.
type Hub struct {
	mu       sync.Mutex
	watchers map[int64][]*watcher
}

type watcher struct {
	wanted News
	woken  chan struct{}
}

// Watch delivers a value after such news has been committed. Call it before the first look at the job.
func (h *Hub) Watch(job int64, wanted News) (woken <-chan struct{}, stop func()) {
	w := &watcher{wanted: wanted, woken: make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[int64][]*watcher{}
	}
	h.watchers[job] = append(h.watchers[job], w)
	return w.woken, func() { h.remove(job, w) }
}

func (h *Hub) remove(job int64, w *watcher) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watchers[job] = slices.DeleteFunc(h.watchers[job], func(other *watcher) bool { return other == w })
	if len(h.watchers[job]) == 0 {
		delete(h.watchers, job)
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

// wakeAll is for when news may have been missed.
func (h *Hub) wakeAll() {
	for _, job := range h.watchedJobs() {
		h.Notify(job, allNews)
	}
}

func (h *Hub) watchedJobs() []int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.watchers))
}

// jobMarks are the watched jobs as a server that does not lead last saw them.
type jobMarks map[int64]store.JobMark

// notifyOfMarks wakes the watchers of those jobs whose marks have moved, and returns the new marks.
func (h *Hub) notifyOfMarks(jobs []int64, old jobMarks, read []store.JobMark) jobMarks {
	marks := make(jobMarks, len(read))
	for _, mark := range read {
		marks[mark.Job] = mark
	}
	for _, job := range jobs {
		before, wasSeen := old[job]
		now, exists := marks[job]
		if wasSeen && exists {
			h.Notify(job, newsBetween(before, now))
		} else {
			// The job has expired, or its watcher is new and may have looked just before a change.
			h.Notify(job, allNews)
		}
	}
	return marks
}

func newsBetween(before, now store.JobMark) News {
	var news News
	if now.Version != before.Version {
		news |= Changed
		if now.Finished {
			news |= Finished
		}
	}
	if now.LogEnd != before.LogEnd {
		news |= Logged
	}
	return news
}
