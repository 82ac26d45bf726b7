package store

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/pgtest"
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
	c.AddJobEvent(1, model.Event{Description: hostile})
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
