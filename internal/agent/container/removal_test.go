package container

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestLateRemovalsAreBoundedAndOutlastTheirTasks(t *testing.T) {
	proceed := make(chan struct{})
	var removed atomic.Int64
	removals := newLateRemovals(func(ctx context.Context, _ string) error {
		<-proceed
		if ctx.Err() == nil {
			removed.Add(1)
		}
		return ctx.Err()
	})
	task, endTask := context.WithCancel(t.Context())
	begun := 0
	for range maxLateRemovals + 1 {
		if removals.tryBegin(task, "id", slog.Default()) {
			begun++
		}
	}
	endTask()
	close(proceed)
	if err := removals.await(t.Context()); err != nil {
		t.Fatal(err)
	}
	if begun != maxLateRemovals || removed.Load() != maxLateRemovals {
		t.Errorf("%d removals began and %d were done, want %d of each", begun, removed.Load(), maxLateRemovals)
	}
}

func TestALateRemovalIsTriedAgainAndItsFailureIsLogged(t *testing.T) {
	for failures, wantsWarning := range map[int]bool{0: false, lateRemovalTries - 1: false, lateRemovalTries: true} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			removals := newLateRemovals(func(context.Context, string) error {
				tries++
				if tries <= failures {
					return errors.New("busy")
				}
				return nil
			})
			var log bytes.Buffer
			removals.tryBegin(t.Context(), "id", slog.New(slog.NewTextHandler(&log, nil)))
			if err := removals.await(t.Context()); err != nil {
				t.Fatal(err)
			}
			if strings.Contains(log.String(), "busy") != wantsWarning {
				t.Errorf("after %d failures the log has %q", failures, log.String())
			}
		})
	}
}

func TestOnlyAShortTaskThatSucceedsLeavesItsContainerForLater(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*Container)
		exitCode int
		isLate   bool
	}{
		"short":    {change: func(*Container) {}, isLate: true},
		"long":     {change: func(c *Container) { c.started = time.Now().Add(-maxRunForLateRemoval) }},
		"failed":   {change: func(*Container) {}, exitCode: 1},
		"stopped":  {change: func(c *Container) { c.signalled.Store(true) }},
		"not last": {change: func(c *Container) { c.isLast = false }},
		"Podman's": {change: func(c *Container) { c.task.engine.isPodman = true }},
	} {
		var atOnce, later atomic.Bool
		engine := &Engine{api: fakeAPI(t, func(http.ResponseWriter, *http.Request) { atOnce.Store(true) })}
		engine.lateRemovals = newLateRemovals(func(context.Context, string) error {
			later.Store(true)
			return nil
		})
		// This start keeps the container short, however slowly the test runs.
		ended := &Container{task: &Task{engine: engine}, id: "id", isLast: true, started: time.Now().Add(time.Hour)}
		c.change(ended)
		if err := errors.Join(ended.remove(t.Context(), c.exitCode), engine.Close()); err != nil {
			t.Fatal(err)
		}
		if later.Load() != c.isLate || atOnce.Load() == c.isLate {
			t.Errorf("%s: removed at once: %v, later: %v", name, atOnce.Load(), later.Load())
		}
	}
}
