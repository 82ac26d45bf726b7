package store

import (
	"maps"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/pgtest"
)

func TestOlderSbatchJobsAreTiedToTheirOwnersTokens(t *testing.T) {
	const formatOne = 7
	ctx, url := t.Context(), pgtest.URL(t)
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(ctx) }()
	if err := migrate(ctx, *conn.Config(), formatOne); err != nil {
		t.Fatal(err)
	}
	_, err = conn.Exec(ctx, `
INSERT INTO tokens (hash, username, role, project) VALUES
	('1', 'ada', 'submitter', 'lab'), ('2', 'ada', 'viewer', ''), ('3', 'ada', 'submitter', 'rival'), ('4', 'boss', 'admin', '');
INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
SELECT 'lab', 'local', id, id, owner, now(), 0, 'default', '{}', demand::jsonb, '' FROM (VALUES
	('first-admin', 'admin', '{"slurm": {}}'),
	('second-admin', 'boss', '{"slurm": {}}'),
	('member', 'ada', '{"slurm": {}, "confined": true}'),
	('demoted', 'ada', '{"slurm": {}}'),
	('revoked', 'gone', '{"slurm": {}, "confined": true}')) AS old(id, owner, demand)`)
	if err != nil {
		t.Fatal(err)
	}
	if err := migrate(ctx, *conn.Config(), 0); err != nil {
		t.Fatal(err)
	}
	var got map[string]model.Grantor
	if err := conn.QueryRow(ctx, `SELECT json_object_agg(id, grantor) FROM jobs`).Scan(&got); err != nil {
		t.Fatal(err)
	}
	want := map[string]model.Grantor{"first-admin": model.FirstAdmin, "second-admin": 4, "member": 1, "demoted": model.NoGrantor, "revoked": model.NoGrantor}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
