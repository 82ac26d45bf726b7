package kube

import (
	"context"
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// minRest between passes lets a burst of changes cost one.
const minRest = 10 * time.Millisecond

// loop is the reconciler's state. One goroutine owns it; calls and watches run
// beside it, and post their results.
type loop struct {
	*Reconciler
	ctx          context.Context
	engine       poolapi.Engine
	installation string
	inbox        chan func()

	clusters map[place]*cluster
	jobs     map[int64]*job
	pods     map[string]*pod

	// Of the pass under way.
	now, wake time.Time
	view      poolapi.View
	// What the next commit writes.
	writes []func(*store.Changes)
	update poolapi.Update
}

// Serve reconciles from what is committed, until ctx ends or something fails.
func (r *Reconciler) Serve(ctx context.Context, engine poolapi.Engine) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l := &loop{
		Reconciler: r, ctx: ctx, engine: engine, inbox: make(chan func(), 1024), update: newUpdate(),
		clusters: map[place]*cluster{}, jobs: map[int64]*job{}, pods: map[string]*pod{}, now: time.Now(),
	}
	if l.installation, err = r.options.Store.Installation(ctx); err != nil {
		return fmt.Errorf("read the installation's id: %w", err)
	}
	rows, err := r.options.Store.Machines(ctx)
	if err != nil {
		return fmt.Errorf("read the pods: %w", err)
	}
	for _, row := range rows {
		if row.Pool.Kubernetes != nil {
			l.track(row).inherited = true
		}
	}
	for ctx.Err() == nil {
		if err := l.pass(); err != nil {
			return err
		}
		l.rest()
	}
	return ctx.Err()
}

// pass decides, commits, and only then acts on the clusters.
func (l *loop) pass() (err error) {
	l.now = time.Now()
	l.wake = l.now.Add(time.Hour)
	for range len(l.inbox) {
		(<-l.inbox)()
	}
	// What the results say may end a job, which the view must show.
	if err := l.commit(); err != nil {
		return err
	}
	if l.view, err = l.engine.View(l.ctx); err != nil {
		return err
	}
	l.readView()
	l.keepWatching()
	l.findOrphans()
	for _, p := range l.pods {
		l.follow(p)
	}
	for _, step := range []func() error{l.provide, l.commit, l.release} {
		if err := step(); err != nil {
			return err
		}
	}
	l.sendCreations()
	l.sendDeletions()
	return nil
}

func (l *loop) rest() {
	time.Sleep(max(minRest, min(time.Since(l.now), 20*minRest)))
	select {
	case result := <-l.inbox:
		l.now = time.Now()
		result()
	case <-l.engine.Changed():
	case <-time.After(time.Until(l.wake)):
	case <-l.ctx.Done():
	}
}

// due reports whether a time has come, and otherwise arranges a pass for it.
func (l *loop) due(when time.Time) bool {
	if when.After(l.now) && when.Before(l.wake) {
		l.wake = when
	}
	return !when.After(l.now)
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
	l.update, l.writes = newUpdate(), nil
	update.Write = func(c *store.Changes) {
		for _, write := range writes {
			write(c)
		}
	}
	return l.engine.Commit(l.ctx, update)
}
