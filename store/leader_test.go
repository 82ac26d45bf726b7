package store

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/pgtest"
	"github.com/candor-batch/candor/store/record"
)

// lead opens an empty store, and leads it until the test ends.
func lead(t *testing.T) (*Store, *Leader) {
	t.Helper()
	s, err := Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	leader, err := s.Lead(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(leader.Resign)
	return s, leader
}

func TestWaitingToLeadHoldsUpNoVacuum(t *testing.T) {
	s, _ := lead(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = s.Lead(ctx) }()

	// A statement keeps its snapshot, and so all rows that die after it, for as long as it waits.
	for idle := 0; idle < 2; {
		var waiting int
		err := s.pool.QueryRow(ctx, `SELECT count(*) FILTER (WHERE state = 'idle'), count(*) FILTER (WHERE wait_event_type = 'Lock' AND backend_xmin IS NOT NULL)
FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT pg%advisory_lock%'`).Scan(&idle, &waiting)
		if err != nil || waiting > 0 {
			t.Fatalf("%d statements wait with a snapshot; error: %v", waiting, err)
		}
	}
}

func TestNoTextCanFailTheLeadersCommit(t *testing.T) {
	const hostile, stored = "a\x00b\xffc\\u0000", "a\uFFFDb\uFFFDc\\u0000"
	s, leader := lead(t)

	var c Changes
	c.AddJobEvents([]record.JobEvent{{Job: 1, Event: model.Event{Description: hostile}}})
	c.SaveJob(&Progress{Number: 1, Failure: hostile})
	c.SaveAttempt(&Attempt{Job: 1, Attempt: model.Attempt{
		State: model.TaskFailed, Devices: []string{hostile}, AssignTime: time.Now(), Outcome: &model.Outcome{Detail: hostile},
	}})
	c.SaveMachine(&Machine{Name: "vm", InstanceID: hostile})
	c.SaveNode(&Node{Name: "node", CredentialHash: []byte{0}, DrainReason: hostile})
	c.AddNodeChange("node", model.NodeChange{Reason: hostile})
	if err := leader.Commit(t.Context(), &c); err != nil {
		t.Fatal(err)
	}
	events, eventsErr := s.JobEvents(t.Context(), 1, 0)
	attempts, attemptsErr := s.Attempts(t.Context(), model.AttemptID{Job: 1}, 0, 1)
	if err := errors.Join(eventsErr, attemptsErr); err != nil {
		t.Fatal(err)
	}
	for _, got := range []string{events[0].Description, attempts[0].Devices[0], attempts[0].Outcome.Detail} {
		if got != stored {
			t.Errorf("got %q, want %q", got, stored)
		}
	}
}

func commit(t *testing.T, leader *Leader, change func(*Changes)) {
	t.Helper()
	var c Changes
	change(&c)
	if err := leader.Commit(t.Context(), &c); err != nil {
		t.Fatal(err)
	}
}

func TestALongHistoryKeepsItsEndsAndSaysSo(t *testing.T) {
	s, leader := lead(t)
	added := 0
	for _, count := range []int{2*keptEvents + 1, 1, 500} {
		commit(t, leader, func(c *Changes) {
			var events []record.JobEvent
			for range count {
				added++
				events = append(events, record.JobEvent{Job: 1, Event: model.Event{Description: strconv.Itoa(added)}})
			}
			c.AddJobEvents(events)
			c.TrimJobEvents(1)
		})
		events, err := s.JobEvents(t.Context(), 1, 0)
		if err != nil || len(events) != 2*keptEvents+1 {
			t.Fatalf("%d of %d events are kept; error: %v", len(events), added, err)
		}
		before, middle, after := events[keptEvents-1], events[keptEvents], events[keptEvents+1]
		if before.Description != strconv.Itoa(keptEvents) || after.Description != strconv.Itoa(added-keptEvents+1) {
			t.Errorf("of %d events, the gap is between %s and %s", added, before.Description, after.Description)
		}
		if saysSo := strings.Contains(middle.Description, "removed"); saysSo != (added > len(events)) {
			t.Errorf("of %d events, the one in the middle is %q", added, middle.Description)
		}
	}
}

func submitOne(t *testing.T, s *Store) *Job {
	t.Helper()
	submission := &Submission{Name: model.JobName{ID: "one"}, Spec: []byte{}, Demand: model.Demand{TaskCount: 1}}
	if err := s.Submit(t.Context(), []*Submission{submission}); err != nil {
		t.Fatal(err)
	}
	return submission.Job()
}

func TestAReopenedJobKeepsItsQueueClock(t *testing.T) {
	s, leader := lead(t)
	j := submitOne(t, s)
	reopened := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	commit(t, leader, func(c *Changes) {
		c.ReopenJob(j.Number, []model.TaskState{model.TaskFailed}, 7, Rerun{By: "ada", Time: reopened})
	})
	live, err := leader.LiveJobs(t.Context(), 0, 1)
	if err != nil || !live[0].ReopenTime.Equal(reopened) || live[0].Grantor != 7 {
		t.Errorf("a new term reads %+v; error: %v", live, err)
	}
}

func TestAJobsMarkMovesWithItAndItsLog(t *testing.T) {
	s, leader := lead(t)
	j := submitOne(t, s)
	read := func() JobMark {
		marks, err := s.JobMarks(t.Context(), []int64{j.Number, 99})
		if err != nil || len(marks) != 1 {
			t.Fatalf("got the marks %v; error: %v", marks, err)
		}
		return marks[0]
	}
	first := read()
	commit(t, leader, func(c *Changes) {
		a := &Attempt{Job: j.Number, Attempt: model.Attempt{Node: "n1", AssignTime: time.Now()}}
		c.SaveAttempt(a)
		c.AddLog("n1", a.ID(), 1, &model.LogChunk{Stream: model.Stdout, Data: []byte("hello")})
	})
	if printed := read(); printed.LogEnd == first.LogEnd || printed.Version != first.Version {
		t.Errorf("printing moves the mark from %+v to %+v", first, printed)
	}
	j.Version++
	j.EndTime = time.Now()
	commit(t, leader, func(c *Changes) { c.SaveJob(&j.Progress) })
	if ended := read(); !ended.Finished || ended.Version == first.Version {
		t.Errorf("ending moves the mark from %+v to %+v", first, ended)
	}
}

func TestMetDependenciesAreReadBack(t *testing.T) {
	s, leader := lead(t)
	j := submitOne(t, s)
	j.Met = []int64{7, 3}
	commit(t, leader, func(c *Changes) { c.SaveJob(&j.Progress) })
	live, err := leader.LiveJobs(t.Context(), 0, 1)
	if err != nil || !slices.Equal(live[0].Met, j.Met) {
		t.Errorf("a new term reads %+v; error: %v", live, err)
	}
}
