package provisioner

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// minRest between passes lets a burst of changes cost one.
const minRest = 10 * time.Millisecond

// loop is the reconciler's state. One goroutine owns it; calls to clouds run
// beside it, and hand their results in.
type loop struct {
	*Reconciler
	pace
	ctx     context.Context
	engine  poolapi.Engine
	calls   sync.WaitGroup
	results chan func()

	clouds   map[account]*cloud
	jobs     map[int64]*job
	machines map[string]*machine
	orders   map[string]*order // those without an answer, by request

	// Of the pass under way.
	now, wake time.Time
	view      poolapi.View
	// What the next commit writes.
	writes []func(*store.Changes)
	update poolapi.Update
}

// pace is the pauses that follow from Options.Poll.
type pace struct {
	quick    time.Duration // after something has changed
	poll     time.Duration
	slow     time.Duration // the longest back-off, and the sweep of an idle cloud
	watchful time.Duration // how long a cloud is polled after its last machine, for late arrivals
}

func (p pace) backOff(last time.Duration) time.Duration { return min(max(2*last, p.poll), p.slow) }

func (r *Reconciler) serve(ctx context.Context, engine poolapi.Engine) error {
	ctx, cancel := context.WithCancel(ctx)
	poll := r.options.Poll
	l := &loop{
		Reconciler: r, pace: pace{poll / 16, poll, 20 * poll, 40 * poll}, ctx: ctx, engine: engine, results: make(chan func(), 256),
		clouds: map[account]*cloud{}, jobs: map[int64]*job{}, machines: map[string]*machine{}, orders: map[string]*order{}, now: time.Now(),
	}
	defer l.calls.Wait()
	defer cancel()
	rows, err := r.options.Store.Machines(ctx)
	if err != nil {
		return fmt.Errorf("read the machines: %w", err)
	}
	for _, row := range rows {
		if row.Pool.Kubernetes == nil {
			l.track(row)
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

// pass decides, commits, and only then acts on the clouds.
func (l *loop) pass() (err error) {
	l.now = time.Now()
	l.wake = l.now.Add(l.slow)
	for range len(l.results) {
		(<-l.results)()
	}
	// What the results say may end a job, which the view must show.
	if err := l.commit(); err != nil {
		return err
	}
	if l.view, err = l.engine.View(l.ctx); err != nil {
		return err
	}
	l.readView()
	l.sweep()
	if err := l.followSetups(); err != nil {
		return err
	}
	if err := l.release(); err != nil {
		return err
	}
	if err := l.provide(); err != nil {
		return err
	}
	if err := l.commit(); err != nil {
		return err
	}
	l.sendOrders()
	l.sendDeletions()
	l.startPlans()
	l.startSurveys()
	return nil
}

func (l *loop) rest() {
	time.Sleep(max(minRest, min(time.Since(l.now), l.quick)))
	select {
	case result := <-l.results:
		l.now = time.Now()
		result()
	case <-l.engine.Changed():
	case <-l.reported:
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

// call does work on a pool's cloud beside the loop, and then applies the result in it.
func call[T any](l *loop, pool model.Pool, work func(Backend) (T, error), apply func(T, error)) {
	l.calls.Go(func() {
		var result T
		backend, err := l.backend(l.ctx, pool)
		if err == nil {
			result, err = work(backend)
		}
		if l.ctx.Err() != nil {
			return
		}
		select {
		case l.results <- func() { apply(result, err) }:
		case <-l.ctx.Done():
		}
	})
}

func (l *loop) commit() error {
	update, writes := l.update, l.writes
	if len(writes)+len(update.Gone)+len(update.Jobs) == 0 {
		return nil
	}
	l.update, l.writes = poolapi.Update{}, nil
	update.Write = func(c *store.Changes) {
		for _, write := range writes {
			write(c)
		}
	}
	return l.engine.Commit(l.ctx, update)
}
