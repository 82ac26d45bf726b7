package store

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/store/pgtest"
)

func TestFilterValuesAreReadWithoutALookAtEachJob(t *testing.T) {
	s, err := Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	_, err = s.pool.Exec(t.Context(), `
INSERT INTO jobs (project, queue, owner, deleted, location, id, uid, create_time, priority, labels, demand, spec)
SELECT project, queue, owner, deleted, 'l', owner || n, n, now(), 0, '{}', '{}', '' FROM generate_series(1, 5000) n,
	(VALUES ('a', 'night', 'bob', false), ('b', 'day', 'cy', false), ('b', 'night', 'ada', false), ('c', 'old', 'dee', true)) kinds(project, queue, owner, deleted)`)
	if err != nil {
		t.Fatal(err)
	}
	for project, want := range map[string]FilterValues{
		AnyScope: {Projects: []string{"a", "b"}, Queues: []string{"day", "night"}, Owners: []string{"ada", "bob", "cy"}},
		"a":      {Projects: []string{"a"}, Queues: []string{"night"}, Owners: []string{"bob"}},
		"b":      {Projects: []string{"b"}, Queues: []string{"day", "night"}, Owners: []string{"ada", "cy"}},
		"c":      {Projects: []string{}, Queues: []string{}, Owners: []string{}},
	} {
		got, err := s.FilterValues(t.Context(), project)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("the values of %s (-want +got): %v\n%s", project, err, diff)
		}
		sql, args := filterValuesSQL(project)
		var plans []struct{ Plan map[string]any }
		row := s.pool.QueryRow(t.Context(), "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "+sql, append([]any{pgx.QueryExecModeExec}, args...)...)
		if err := row.Scan(&plans); err != nil {
			t.Fatal(err)
		}
		if blocks := plans[0].Plan["Shared Hit Blocks"].(float64); blocks > 40 {
			t.Errorf("the values of %s take %v blocks: %v", project, blocks, plans[0].Plan)
		}
	}
}
