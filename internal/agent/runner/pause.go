package runner

import "context"

// Pause stops an attempt's processes and containers. If it is stopped
// while paused, it is killed without running again.
func (a *Attempt) Pause() { a.setPaused(true) }

// Resume lets an attempt go on, whoever paused it.
func (a *Attempt) Resume() {
	if a.ctx.Err() == nil {
		a.setPaused(false)
	}
}

func (a *Attempt) setPaused(paused bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	changed := a.paused != paused
	a.paused = paused
	if paused && a.ctx.Err() != nil { // It could make no use of the rest of its grace.
		a.endGracePeriods()
	}
	switch {
	case a.group == nil:
	case paused:
		a.group.Pause()
	default:
		a.group.Resume()
	}
	// The container engine and the log may block, and Pause and Resume must not.
	go func() {
		a.matchContainers()
		if changed && paused {
			a.log.Notice(0, "paused: the node's lease has run out, and the task might be started elsewhere; paused time counts against no limit")
		} else if changed {
			a.log.Notice(0, "resumed: the server has renewed the node's lease")
		}
	}()
}

// matchContainers pauses or resumes the containers, to match the attempt's state as it is now.
func (a *Attempt) matchContainers() {
	a.pausing.Lock()
	defer a.pausing.Unlock()
	a.mu.Lock()
	containers := a.containers
	inSidecars := a.inSidecars
	paused := a.paused
	a.mu.Unlock()
	for _, process := range inSidecars {
		process.SetPaused(paused)
	}
	if containers == nil {
		return
	}
	change := containers.Unpause
	if paused {
		change = containers.Pause
	}
	if err := change(context.Background()); err != nil {
		a.log.Notice(0, "%v", err)
	}
}

func (a *Attempt) isPaused() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.paused
}
