package kube

import (
	"context"
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
)

// minPause is the least time between two passes, so that a burst of changes costs only one.
const minPause = 10 * time.Millisecond

// loop is the reconciler's state. One goroutine owns it; calls and watches run
// beside it, and post their results.
type loop struct {
	*Reconciler
	ctx          context.Context
	engine       poolapi.Engine
	installation string
	inbox        chan func()

	clusters map[address]*cluster
	jobs     map[int64]*job
	pods     map[string]*pod

	// These belong to the pass under way.
	now  time.Time
	wake time.Time // when the next pass starts at the latest
	view poolapi.View

	// These are what the next commit writes.
	writes []func(poolapi.Rows)
	update poolapi.Update
}

// Serve reconciles from what is committed, until ctx ends or something fails.
func (r *Reconciler) Serve(ctx context.Context, engine poolapi.Engine) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	installation, err := r.options.Store.Installation(ctx)
	if err != nil {
		return fmt.Errorf("read the installation's id: %w", err)
	}
	l := &loop{
		Reconciler: r, ctx: ctx, engine: engine, installation: installation, inbox: make(chan func(), 1024), update: newUpdate(),
		clusters: map[address]*cluster{}, jobs: map[int64]*job{}, pods: map[string]*pod{}, now: time.Now(),
	}
	rows, err := r.options.Store.Machines(ctx)
	if err != nil {
		return fmt.Errorf("read the pods: %w", err)
	}
	for _, row := range rows {
		if row.Pool.MachineKind() == model.MachinePod {
			l.track(row).inherited = true
		}
	}
	for ctx.Err() == nil {
		if err := l.pass(); err != nil {
			return err
		}
		l.waitForWork()
	}
	return ctx.Err()
}

// pass decides, commits, and only then acts on the clusters.
func (l *loop) pass() error {
	l.now = time.Now()
	l.wake = l.now.Add(time.Hour)
	for range len(l.inbox) {
		apply := <-l.inbox
		apply()
	}
	// A result may have failed a job. Commit that first, so that the view shows it.
	if err := l.commit(); err != nil {
		return err
	}
	view, err := l.engine.View(l.ctx)
	if err != nil {
		return err
	}
	l.view = view
	l.readView()
	l.keepWatching()
	l.findOrphans()
	for _, p := range l.pods {
		l.follow(p)
	}
	if err := l.provide(); err != nil {
		return err
	}
	if err := l.commit(); err != nil {
		return err
	}
	if err := l.release(); err != nil {
		return err
	}
	l.sendCreations()
	l.sendDeletions()
	return nil
}

// waitForWork first pauses for as long as the pass took, within bounds, so that the loop
// leaves the engine time for other work.
func (l *loop) waitForWork() {
	time.Sleep(max(minPause, min(time.Since(l.now), 20*minPause)))
	select {
	case result := <-l.inbox:
		l.now = time.Now()
		result()
	case <-l.engine.Changed():
	case <-time.After(time.Until(l.wake)):
	case <-l.ctx.Done():
	}
}

// wakeAt makes the next pass start no later than at a time in the future.
func (l *loop) wakeAt(when time.Time) {
	if when.Before(l.wake) {
		l.wake = when
	}
}

// isDue reports whether a time has come. If it has not, a pass will ask again by then.
func (l *loop) isDue(when time.Time) bool {
	if when.After(l.now) {
		l.wakeAt(when)
		return false
	}
	return true
}

// post has the loop apply a result, unless ctx has ended by then.
func (l *loop) post(ctx context.Context, apply func()) {
	select {
	case l.inbox <- func() {
		if ctx.Err() == nil {
			apply()
		}
	}:
	case <-ctx.Done():
	}
}

func newUpdate() poolapi.Update {
	return poolapi.Update{Gone: map[string]model.Outcome{}, Drain: map[string]string{}, Jobs: map[int64]poolapi.JobReport{}}
}

func (l *loop) commit() error {
	update, writes := l.update, l.writes
	if len(writes)+len(update.Gone)+len(update.Drain)+len(update.Jobs) == 0 {
		return nil
	}
	l.update = newUpdate()
	l.writes = nil
	update.Write = func(rows poolapi.Rows) {
		for _, write := range writes {
			write(rows)
		}
	}
	return l.engine.Commit(l.ctx, update)
}
