package store

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

func TestJobsThatWereCancelledBeforeTheUpgradeSayByWhom(t *testing.T) {
	conn := upgraded(t, `
INSERT INTO job_states (job, state, held, pending, failed, update_time) VALUES
	(1, 'CANCELLED', false, 0, 2, now()), (2, 'FAILED', false, 0, 1, now()), (3, 'SUCCEEDED', false, 0, 0, now());
INSERT INTO job_events (job, time, type, description) VALUES
	(1, now(), '', 'Task 1 is cancelled by eve.'), (1, now(), '', 'Job is cancelled by a.b@example.com.'),
	(2, now(), '', 'Tasks 0,2-3 are cancelled by eve.'), (3, now(), '', 'Job is cancelled by bob.');
INSERT INTO attempts (job, task, number, retry, state, node, zone, node_index, barrier, stopping, assign_time, outcome)
SELECT job, task, 0, 0, state, '', '', 0, -1, '', now(), outcome::jsonb FROM (VALUES
	(1, 0, 'FAILED', '{"cause": "EXIT_CODE"}'), (1, 1, 'FAILED', '{"stopped": "CANCELLED"}'),
	(2, 0, 'FAILED', '{"stopped": "CANCELLED"}'), (3, 0, 'PENDING', '{"stopped": "CANCELLED"}')) AS old(job, task, state, outcome)`)
	var got map[int]string
	mustSucceed(t, conn.QueryRow(t.Context(), `SELECT json_object_agg(job, cancelled || ' by ' || cancelled_by) FROM job_states`).Scan(&got))
	if want := (map[int]string{1: "1 by a.b@example.com", 2: "1 by eve", 3: "0 by "}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRetentionRemovesOnlyTheOldAuditEntriesThatExpire(t *testing.T) {
	h := newHistory(t)
	h.exec(`INSERT INTO audit (username, action, target, detail, expires, time) VALUES
	('old admin', '', '', '', false, now() - interval '2 days'), ('old user', '', '', '', true, now() - interval '2 days'), ('new user', '', '', '', true, now())`)
	_, err := h.ExpireJobs(t.Context(), time.Now().Add(-24*time.Hour))
	mustSucceed(t, err)
	entries, err := h.AuditLog(t.Context(), 0, 10)
	mustSucceed(t, err)
	if !slices.EqualFunc(entries, []string{"new user", "old admin"}, func(e model.AuditEntry, user string) bool { return e.User == user }) {
		t.Errorf("the log has %v", entries)
	}
}
