package store

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

const (
	tokenColumns = `id, username, role, project, unix_user, create_time, expire_time`
	isValid      = `(expire_time IS NULL OR expire_time > now())`
)

func tokenFields(t *model.Token) []any {
	return []any{&t.ID, &t.User, &t.Role, &t.Project, &t.UnixUser, &t.CreateTime, nullable(&t.ExpireTime)}
}

// AddToken keeps a token by its hash, and gives it its id.
func (s *Store) AddToken(ctx context.Context, hash []byte, t *model.Token) error {
	return s.pool.QueryRow(ctx, `INSERT INTO tokens (hash, username, role, project, unix_user, expire_time) VALUES ($1, $2, $3, $4, $5, $6) RETURNING `+tokenColumns,
		hash, t.User, t.Role, t.Project, t.UnixUser, nullable(&t.ExpireTime)).Scan(tokenFields(t)...)
}

// Token finds a token that has not expired by its hash.
func (s *Store) Token(ctx context.Context, hash []byte) (t model.Token, found bool, err error) {
	tokens, err := collect(ctx, s.pool, tokenFields, `SELECT `+tokenColumns+` FROM tokens WHERE hash = $1 AND `+isValid, hash)
	if err != nil || len(tokens) == 0 {
		return t, false, err
	}
	return tokens[0], true, nil
}

// Tokens lists those that have not expired. An empty project stands for all.
func (s *Store) Tokens(ctx context.Context, project string) ([]model.Token, error) {
	return collect(ctx, s.pool, tokenFields, `SELECT `+tokenColumns+` FROM tokens WHERE $1 IN ('', project) AND `+isValid+` ORDER BY id`, project)
}

// RevokeToken removes a token and returns it, if it is the project's. An empty project stands for all.
func (s *Store) RevokeToken(ctx context.Context, id int64, project string) (model.Token, error) {
	tokens, err := collect(ctx, s.pool, tokenFields, `DELETE FROM tokens WHERE id = $1 AND $2 IN ('', project) RETURNING `+tokenColumns, id, project)
	if err != nil {
		return model.Token{}, err
	}
	if len(tokens) == 0 {
		return model.Token{}, model.NotFound.Errorf("token %d was not found", id)
	}
	return tokens[0], nil
}

// RemoveExpiredTokens removes some of the tokens that expired before a time, and reports whether more may remain.
// A token stays for as long as a job names it as its grantor, because a grantor that is gone counts as revoked.
func (s *Store) RemoveExpiredTokens(ctx context.Context, before time.Time) (more bool, err error) {
	const tokensAtOnce = 10_000 // Each call reads all jobs, if any token has expired.
	result, err := s.pool.Exec(ctx, `
WITH expired AS (SELECT id FROM tokens WHERE expire_time < $1)
DELETE FROM tokens WHERE id = ANY (ARRAY(
	SELECT id FROM expired
	EXCEPT SELECT grantor FROM jobs WHERE grantor > 0 AND NOT deleted AND EXISTS (SELECT FROM expired)
	LIMIT $2))`, before, tokensAtOnce)
	return result.RowsAffected() == tokensAtOnce, err
}

// AttemptRights is what decides whether an attempt's token works, and for whom.
type AttemptRights struct {
	UID, Owner, Project string
	UnixUser            string
	Confined            bool
	Features            []model.Feature
	AssignTime          time.Time
	Ended               bool
	Grantor             model.Grantor
	// TokenHolds says that the grantor is a token that has not been revoked. If it has
	// expired, its user has another with the same rights.
	TokenHolds bool
}

// AttemptRights reads those of an attempt whose job has not been deleted.
func (s *Store) AttemptRights(ctx context.Context, id model.AttemptID) (rights AttemptRights, found bool, err error) {
	fields := func(r *AttemptRights) []any {
		return []any{&r.UID, &r.Owner, &r.Project, &r.UnixUser, &r.Confined, &r.Features, &r.AssignTime, &r.Ended, &r.Grantor, &r.TokenHolds}
	}
	all, err := collect(ctx, s.pool, fields, `
SELECT j.uid, j.owner, j.project, coalesce(j.demand->>'unixUser', ''), j.demand @> '{"confined": true}', coalesce(j.demand->'features', '[]'),
	a.assign_time, a.end_time IS NOT NULL, j.grantor,
	EXISTS (
		SELECT FROM tokens original JOIN tokens valid USING (username, role, project, unix_user)
		WHERE original.id = j.grantor AND (valid.expire_time IS NULL OR valid.expire_time > now())
	)
FROM attempts a JOIN jobs j ON j.number = a.job
WHERE a.job = $1 AND a.task = $2 AND a.number = $3 AND NOT j.deleted`, id.Job, id.Task, id.Number)
	if err != nil || len(all) == 0 {
		return rights, false, err
	}
	return all[0], true, nil
}

// Admins reads them.
func (l *Leader) Admins(ctx context.Context) (a Admins, err error) {
	err = l.conn.QueryRow(ctx, `
SELECT * FROM (
	SELECT array_agg(id ORDER BY id), array_agg(username ORDER BY username) FILTER (WHERE `+isValid+`)
	FROM tokens WHERE role = 'admin' AND project = ''
) admins, (
	SELECT array_agg(id ORDER BY id), array_agg(unix_user ORDER BY id) FILTER (WHERE `+isValid+`),
		array_agg(DISTINCT unix_user COLLATE "C" ORDER BY unix_user COLLATE "C")
	FROM tokens WHERE unix_user <> '' AND role <> 'viewer'
) people`).Scan(&a.Tokens, &a.Users, &a.UnixTokens, &a.UnixUsers, &a.AllUnixUsers)
	return a, err
}

// ProjectUID is the user id of a project's tasks. The first call gives it one.
func (s *Store) ProjectUID(ctx context.Context, project string) (uid int, err error) {
	for {
		uids, err := collect(ctx, s.pool, whole[int], `
WITH known AS (SELECT uid FROM project_users WHERE project = $1),
added AS (INSERT INTO project_users (project) SELECT $1 WHERE NOT EXISTS (SELECT FROM known) ON CONFLICT DO NOTHING RETURNING uid)
SELECT uid FROM known UNION ALL SELECT uid FROM added`, project)
		if err != nil {
			return 0, err
		}
		if len(uids) > 0 {
			return uids[0], nil
		}
		// Another call has just added the project, and the next statement will see it.
	}
}

// Audit records a change. The entry may hold any text, since a request must not escape the log by its text.
func (s *Store) Audit(ctx context.Context, e AuditEntry) error {
	_, err := s.pool.Exec(ctx, `INSERT INTO audit (username, action, target, detail, expires) VALUES ($1, $2, $3, $4, $5)`,
		storableArgs(e.User, e.Action, e.Target, e.Detail, e.Expires)...)
	return err
}

// AuditLog reads the newest entries below a number, or the newest of all if that is 0.
func (s *Store) AuditLog(ctx context.Context, before int64, limit int) ([]model.AuditEntry, error) {
	fields := func(e *model.AuditEntry) []any {
		return []any{&e.Number, &e.Time, &e.User, &e.Action, &e.Target, &e.Detail}
	}
	return collect(ctx, s.pool, fields,
		`SELECT position, time, username, action, target, detail FROM audit WHERE position < $1 ORDER BY position DESC LIMIT $2`, cmp.Or(before, math.MaxInt64), limit)
}
