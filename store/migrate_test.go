package store

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/pgtest"
)

// upgraded is a database that was filled in format 1, and then migrated.
func upgraded(t *testing.T, fill string) *pgx.Conn {
	t.Helper()
	const formatOne = 7
	ctx := t.Context()
	conn, err := pgx.Connect(ctx, pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	if err := migrate(ctx, *conn.Config(), formatOne); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Exec(ctx, fill); err != nil {
		t.Fatal(err)
	}
	if err := migrate(ctx, *conn.Config(), 0); err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestOlderSbatchJobsAreTiedToTheirOwnersTokens(t *testing.T) {
	conn := upgraded(t, `
INSERT INTO tokens (hash, username, role, project) VALUES
	('1', 'ada', 'submitter', 'lab'), ('2', 'ada', 'viewer', ''), ('3', 'ada', 'submitter', 'rival'), ('4', 'boss', 'admin', '');
INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
SELECT 'lab', 'local', id, id, owner, now(), 0, 'default', '{}', demand::jsonb, '' FROM (VALUES
	('first-admin', 'admin', '{"slurm": {}}'),
	('second-admin', 'boss', '{"slurm": {}}'),
	('member', 'ada', '{"slurm": {}, "confined": true}'),
	('demoted', 'ada', '{"slurm": {}}'),
	('revoked', 'gone', '{"slurm": {}, "confined": true}')) AS old(id, owner, demand)`)
	var got map[string]model.Grantor
	if err := conn.QueryRow(t.Context(), `SELECT json_object_agg(id, grantor) FROM jobs`).Scan(&got); err != nil {
		t.Fatal(err)
	}
	want := map[string]model.Grantor{"first-admin": model.FirstAdmin, "second-admin": 4, "member": 1, "demoted": model.NoGrantor, "revoked": model.NoGrantor}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLogsThatExpiredBeforeTheUpgradeSaySo(t *testing.T) {
	conn := upgraded(t, `
INSERT INTO settings (name, value) VALUES ('logs-expired', '"2026-02-01T00:00:00Z"');
WITH old(id, started, ended) AS (VALUES
	('expired', 1, '2026-01-01'::timestamptz), ('never-ran', 0, '2026-01-01'), ('recent', 1, '2026-03-01'), ('running', 1, NULL)
), added AS (
	INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
	SELECT 'lab', 'local', id, id, 'admin', now(), 0, 'default', '{}', '{}', '' FROM old RETURNING number, id
)
INSERT INTO job_states (job, held, pending, update_time, next_task, end_time)
SELECT number, false, 0, now(), started, ended FROM added JOIN old USING (id)`)
	var got []string
	err := conn.QueryRow(t.Context(), `SELECT array_agg(id) FROM logs JOIN jobs ON number = job WHERE `+isExpiryNotice).Scan(&got)
	if err != nil || !slices.Equal(got, []string{"expired"}) {
		t.Errorf("the jobs with a notice are %q; error: %v", got, err)
	}
}

func TestOlderSbatchJobsGainTheGeneralFields(t *testing.T) {
	conn := upgraded(t, `
INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
SELECT 'lab', 'local', id, id, 'ada', now(), 0, 'default', '{}', demand::jsonb, '' FROM (VALUES
	('google', '{"features": ["mounts"]}'),
	('sbatch', '{"slurm": {"name": "x"}}'),
	('no-requeue', '{"slurm": {"name": "x", "noRequeue": true}, "features": ["project-users"]}')) AS old(id, demand)`)
	noMemory := model.Defaults{Memory: true}
	grace := new(model.Duration(model.ScriptGracePeriod))
	for id, want := range map[string]model.Demand{
		"google":     {Features: []model.Feature{model.FeatureMounts}},
		"sbatch":     {Features: []model.Feature{model.FeatureLaunch}, JobToken: true, GracePeriod: grace, Defaults: noMemory},
		"no-requeue": {Features: []model.Feature{model.FeatureLaunch, model.FeatureUsers}, JobToken: true, NoRequeue: true, GracePeriod: grace, Defaults: noMemory},
	} {
		var got model.Demand
		if err := conn.QueryRow(t.Context(), `SELECT demand FROM jobs WHERE id = $1`, id).Scan(&got); err != nil {
			t.Fatal(err)
		}
		got.Slurm = ""
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s has the demand %+v, want %+v", id, got, want)
		}
	}
}
