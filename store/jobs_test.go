package store

import (
	"maps"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/store/pgtest"
)

// Postgres has no statistics of a burst of jobs until some time after it.
func TestAPageOfJobsIsReadWithoutTheOthers(t *testing.T) {
	s, err := Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	execute := func(sql string) {
		if _, err := s.pool.Exec(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	checkPage := func(name string, q JobQuery) {
		q.Descending, q.Limit = true, 10
		sql, args, err := q.sql()
		var plans []struct{ Plan map[string]any }
		if err == nil {
			err = s.pool.QueryRow(t.Context(), "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "+sql, append([]any{pgx.QueryExecModeExec}, args...)...).Scan(&plans)
		}
		if err != nil {
			t.Fatal(err)
		}
		if blocks := plans[0].Plan["Shared Hit Blocks"].(float64); blocks > 100 {
			t.Errorf("a page of %s reads %v blocks: %v", name, blocks, plans[0].Plan)
		}
	}
	execute(`WITH burst AS (
	INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
	SELECT 'p', 'l', n, n, '', now(), 0, '', '{}', '{}', '' FROM generate_series(1, 20000) n RETURNING number
) INSERT INTO job_states (job, state, held, pending, update_time, end_time) SELECT number, 'SUCCEEDED', false, 0, now(), now() FROM burst`)
	checkPage("a location", JobQuery{Project: "p", Location: "l"})
	checkPage("a project", JobQuery{Project: "p", Location: AnyScope})
	checkPage("all projects", JobQuery{Project: AnyScope, Location: AnyScope})
	checkPage("names", JobQuery{Project: "p", Location: "l", ByName: true})

	execute(`UPDATE job_states SET state = 'FAILED' WHERE job < 400; ANALYZE`)
	failed, err := filter.Parse("status.state=FAILED")
	if err != nil {
		t.Fatal(err)
	}
	checkPage("failed jobs", JobQuery{Project: "p", Location: "l", Filter: failed})
}

func TestASummaryHasTheDefaultsOfItsDemand(t *testing.T) {
	s, err := Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	wanted := map[string]model.Defaults{
		`{"perTask": {"memoryMib": 1}}`:                                {},
		`{"defaults": {"cpu": true}}`:                                  {CPU: true},
		`{"defaults": {"cpu": false, "memory": true}}`:                 {Memory: true},
		`{"slurm": {}, "perTask": {"memoryMib": 1}}`:                   {Memory: true},
		`{"slurm": {}, "perTask": {"memoryMib": 2}}`:                   {},
		`{"slurm": {"memoryPerNode": 1}, "perTask": {"memoryMib": 1}}`: {},
	}
	_, err = s.pool.Exec(t.Context(), `WITH added AS (
	INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
	SELECT 'p', 'l', demand, demand, '', now(), 0, '', '{}', demand::jsonb, '' FROM unnest($1::text[]) demand RETURNING number
) INSERT INTO job_states (job, held, pending, update_time) SELECT number, false, 1, now() FROM added`, slices.Collect(maps.Keys(wanted)))
	if err != nil {
		t.Fatal(err)
	}
	for _, detail := range []Detail{Brief, ForSummary} {
		got := map[string]model.Defaults{}
		_, err := s.Jobs(t.Context(), JobQuery{Project: "p", Location: "l", Limit: 10, Detail: detail}, func(job *Job) {
			got[job.Name.ID] = job.Summary().Defaults
		})
		if err != nil || !maps.Equal(got, wanted) {
			t.Errorf("detail %d gives %v, want %v; error: %v", detail, got, wanted, err)
		}
	}
}
