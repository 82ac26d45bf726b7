package accounts

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"
)

// A job may wait for a missing user, so those are looked for more often than the others.
const (
	missingInterval = 5 * time.Second
	allInterval     = time.Minute
)

// Watch keeps track of which of some users the node can run tasks as. It is safe for concurrent use.
type Watch struct {
	read  func(context.Context, []string) (entries, error)
	woken chan struct{}

	mu     sync.Mutex
	wanted []string
	// answers has "" for a user that the node has, and otherwise why it has not. It is replaced, never changed.
	answers map[string]string
	readAll time.Time
}

// NewWatch returns a Watch that looks for nobody yet.
func NewWatch() *Watch {
	w := &Watch{read: readEntries, woken: make(chan struct{}, 1)}
	if os.Geteuid() != 0 {
		w.read = func(context.Context, []string) (entries, error) {
			return nil, errors.New("its agent is not root, so it cannot switch users")
		}
	}
	return w
}

// Want replaces the sorted list of users, and has all of them looked up again.
func (w *Watch) Want(names []string) {
	w.mu.Lock()
	w.wanted = names
	w.mu.Unlock()
	w.Recheck()
}

// Recheck has all users looked up again soon.
func (w *Watch) Recheck() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readAll = time.Time{}
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// Snapshot returns the users that the node has, in order, and why it lacks each of the others.
func (w *Watch) Snapshot() (present []string, missing map[string]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	missing = map[string]string{}
	for name, why := range w.answers {
		if why == "" {
			present = append(present, name)
		} else {
			missing[name] = why
		}
	}
	slices.Sort(present)
	return present, missing
}

// Run looks for the users until ctx ends, and calls changed after each change of the Snapshot.
func (w *Watch) Run(ctx context.Context, changed func()) {
	ticker := time.NewTicker(missingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-w.woken:
		}
		if w.look(ctx, time.Now()) {
			changed()
		}
	}
}

// look reports whether it has changed an answer. If the directory fails, the users that were there stay.
func (w *Watch) look(ctx context.Context, now time.Time) bool {
	due, before := w.takeDue(now)
	if len(due) == 0 {
		return false
	}
	found, readErr := w.read(ctx, due)
	answers := map[string]string{}
	maps.Copy(answers, before)
	for _, name := range due {
		_, err := found.account(name)
		switch {
		case readErr != nil && isPresent(before, name):
		case readErr != nil:
			answers[name] = readErr.Error()
		case err != nil:
			answers[name] = err.Error()
		default:
			answers[name] = ""
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(answers, func(name, _ string) bool {
		_, isWanted := slices.BinarySearch(w.wanted, name)
		return !isWanted
	})
	w.answers = answers
	return !maps.Equal(answers, before)
}

// takeDue returns the users to look up now, and the answers so far.
func (w *Watch) takeDue(now time.Time) (due []string, answers map[string]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.readAll) >= allInterval {
		w.readAll = now
		return w.wanted, w.answers
	}
	return slices.DeleteFunc(slices.Clone(w.wanted), func(name string) bool { return isPresent(w.answers, name) }), w.answers
}

func isPresent(answers map[string]string, name string) bool {
	why, isAnswered := answers[name]
	return isAnswered && why == ""
}
