package store

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/pgtest"
)

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openFilled fills a database that has some version of the schema, or for 0 the newest, and then opens it.
func openFilled(t *testing.T, version int64, fill string) *Store {
	t.Helper()
	url := pgtest.URL(t)
	conn, err := pgx.Connect(t.Context(), url)
	mustSucceed(t, err)
	defer func() { _ = conn.Close(context.Background()) }()
	mustSucceed(t, migrate(t.Context(), *conn.Config(), version))
	_, err = conn.Exec(t.Context(), fill)
	mustSucceed(t, err)
	s, err := Open(t.Context(), url)
	mustSucceed(t, err)
	t.Cleanup(s.Close)
	return s
}

func TestOutputOfFormatOneStaysInPlaceAndIsCountedLater(t *testing.T) {
	const formatOne, jobs = 7, 250
	s := openFilled(t, formatOne, `
INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
SELECT 'lab', 'local', n::text, n::text, 'admin', now(), 0, 'default', '{}', '{}', '' FROM generate_series(1, 250) n;
INSERT INTO attempts (job, task, number, retry, state, node, zone, node_index, barrier, stopping, assign_time)
SELECT number, 0, 0, 0, 'SUCCEEDED', 'n1', '', 0, -1, '', now() FROM jobs;
INSERT INTO logs (job, task, attempt, seq, runnable, stream, time, data) SELECT number, 0, 0, 1, 0, 'stdout', now(), 'old line' FROM jobs;
INSERT INTO samples VALUES (1, 0, 0, '', 0, 'GPU', 0, 2, '{1, 2, 3, 4}', '');
CREATE TABLE files_before AS SELECT relname, relfilenode FROM pg_class WHERE relname IN ('logs', 'samples')`)

	var untouched int
	mustSucceed(t, s.pool.QueryRow(t.Context(), `SELECT count(*) FROM files_before JOIN pg_class USING (relname, relfilenode)`).Scan(&untouched))
	if untouched != 2 {
		t.Error("the migration has rewritten a table")
	}
	entries, _, _, err := s.Logs(t.Context(), LogQuery{Job: 1})
	mustSucceed(t, err)
	series, _, err := s.Series(t.Context(), 1, 0, 0)
	mustSucceed(t, err)
	if string(entries[0].Data) != "old line" || !slices.Equal(series[0].Rows[0], []float64{1, 2, 3, 4}) {
		t.Errorf("the log is %q and the profile %v", entries[0].Data, series[0].Rows)
	}

	for more := true; more; {
		more, err = s.CountOldOutput(t.Context())
		mustSucceed(t, err)
	}
	stored, err := s.OutputBytes(t.Context())
	mustSucceed(t, err)
	if want := int64(jobs*(150+len("old line")) + 150 + 4*8); stored["lab"] != want {
		t.Errorf("the project counts for %d bytes, want %d", stored["lab"], want)
	}
}

func TestExpiredTokensAreRemovedUnlessAJobRestsOnThem(t *testing.T) {
	s := openFilled(t, 0, `
INSERT INTO tokens (hash, username, role, project, expire_time)
SELECT name::bytea, name, 'submitter', '', now() + hours * interval '1 hour' FROM (VALUES
	('lasting', NULL), ('valid', 1), ('just-expired', -1), ('expired', -3), ('grantor', -3), ('of-deleted-job', -3)) t (name, hours);
INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec, grantor, deleted)
SELECT 'lab', 'local', username, username, username, now(), 0, 'default', '{}', '{}', '', id, username = 'of-deleted-job'
FROM tokens WHERE username IN ('grantor', 'of-deleted-job')`)
	_, err := s.RemoveExpiredTokens(t.Context(), time.Now().Add(-2*time.Hour))
	mustSucceed(t, err)
	left, err := collect(t.Context(), s.pool, whole[string], `SELECT username FROM tokens ORDER BY username`)
	mustSucceed(t, err)
	if want := []string{"grantor", "just-expired", "lasting", "valid"}; !slices.Equal(left, want) {
		t.Errorf("the tokens are %q, want %q", left, want)
	}
}

func TestTheAuditLogTakesAnyTextButAUsersOwnIsRefused(t *testing.T) {
	s := openFilled(t, 0, ``)
	const bad, repaired = "a\x00\xff", "a\uFFFD\uFFFD"
	mustSucceed(t, s.Audit(t.Context(), AuditEntry{AuditEntry: model.AuditEntry{User: bad, Action: bad, Target: bad, Detail: bad}}))
	entries, err := s.AuditLog(t.Context(), 0, 1)
	mustSucceed(t, err)
	e := entries[0]
	if got := []string{e.User, e.Action, e.Target, e.Detail}; !slices.Equal(got, slices.Repeat([]string{repaired}, 4)) {
		t.Errorf("the entry has %q", got)
	}
	if err := s.AddToken(t.Context(), []byte("hash"), &model.Token{User: bad}); !IsBadData(err) {
		t.Errorf("a user's name with a NUL gives %v", err)
	}
}
