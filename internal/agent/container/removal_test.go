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

	"github.com/moby/moby/api/types/container"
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
	const start, soon = "2026-01-01T00:00:00Z", "2026-01-01T00:00:00.2Z"
	for name, c := range map[string]struct {
		finishedAt                         string
		exitCode                           int
		wasStopped, hasSuccessor, isPodman bool
		isLate                             bool
	}{
		"short":      {finishedAt: soon, isLate: true},
		"long":       {finishedAt: "2026-01-01T00:01:00Z"},
		"unmeasured": {},
		"failed":     {finishedAt: soon, exitCode: 1},
		"stopped":    {finishedAt: soon, wasStopped: true},
		"not last":   {finishedAt: soon, hasSuccessor: true},
		"Podman's":   {finishedAt: soon, isPodman: true},
	} {
		var atOnce, later atomic.Bool
		engine := &Engine{isPodman: c.isPodman, api: fakeAPI(t, func(http.ResponseWriter, *http.Request) { atOnce.Store(true) })}
		engine.lateRemovals = newLateRemovals(func(context.Context, string) error {
			later.Store(true)
			return nil
		})
		ended := &Container{task: &Task{engine: engine}, id: "id", isLast: !c.hasSuccessor}
		ended.signalled.Store(c.wasStopped)
		wasShort := ranShortly(&container.State{StartedAt: start, FinishedAt: c.finishedAt})
		if err := errors.Join(ended.remove(t.Context(), c.exitCode, wasShort), engine.Close()); err != nil {
			t.Fatal(err)
		}
		if later.Load() != c.isLate || atOnce.Load() == c.isLate {
			t.Errorf("%s: removed at once: %v, later: %v", name, atOnce.Load(), later.Load())
		}
	}
}
