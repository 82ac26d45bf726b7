package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Address is how the other servers reach the leader.
type Address struct {
	URL string `json:"url"`
	// Token makes a request the admin's. Whoever can read it can write every table anyway.
	Token string `json:"token"`
}

const leaderSetting = "leader"

// Announce publishes the leader's address, for as long as it holds the lock.
func (l *Leader) Announce(ctx context.Context, address Address) error {
	_, err := l.conn.Exec(ctx, `INSERT INTO settings VALUES ($1, $2::jsonb || jsonb_build_object('pid', pg_backend_pid()))
ON CONFLICT (name) DO UPDATE SET value = excluded.value`, leaderSetting, address)
	return err
}

// holdsLock is the condition on pg_locks for the advisory locks in $1.
const holdsLock = `l.locktype = 'advisory' AND l.granted AND l.objsubid = 1 AND (l.classid::bigint << 32 | l.objid::bigint) = ANY ($1)
	AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())`

// Leader is the zero Address while nobody leads.
func (s *Store) Leader(ctx context.Context) (address Address, err error) {
	err = s.pool.QueryRow(ctx, `SELECT value FROM settings WHERE name = $2
	AND EXISTS (SELECT FROM pg_locks l WHERE l.pid = (value->>'pid')::int AND `+holdsLock+`)`, []int64{leaderLock}, leaderSetting).Scan(&address)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return address, err
}

// EndStalled ends the sessions that hold a lock of Candor's while Postgres has long been
// waiting for their server. Postgres's own timeouts miss one that froze within a batch.
func (s *Store) EndStalled(ctx context.Context, timeout time.Duration, leaderToo bool) (ended int64, err error) {
	locks := []int64{submitLock, outputLock, recountLock}
	if leaderToo {
		locks = append(locks, leaderLock)
	}
	result, err := s.pool.Exec(ctx, `SELECT pg_terminate_backend(a.pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid)
WHERE `+holdsLock+` AND a.wait_event_type = 'Client' AND a.state_change < clock_timestamp() - $2::interval`, locks, timeout)
	return result.RowsAffected(), err
}

const submissions = "candor_submissions"

// Nudge tells the leader that there are new jobs.
func (s *Store) Nudge(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `NOTIFY `+submissions)
	return err
}

// OnNudge calls a function after nudges, until ctx ends or the connection breaks.
func (s *Store) OnNudge(ctx context.Context, nudged func()) error {
	conn, err := s.listen(ctx, submissions)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }() // The socket is closed in any case.
	for {
		nudged() // The first call covers the nudges from before the LISTEN.
		if _, err := conn.WaitForNotification(ctx); err != nil {
			return err
		}
	}
}

// JobMark changes whenever a job or its log does.
type JobMark struct {
	Job      int64
	Version  int64
	Finished bool
	LogEnd   int64 // This is the position of the last chunk of its log.
}

// JobMarks reads the marks of many jobs in one statement. A job that has expired is missing.
func (s *Store) JobMarks(ctx context.Context, jobs []int64) ([]JobMark, error) {
	return collect(ctx, s.pool, func(m *JobMark) []any { return []any{&m.Job, &m.Version, &m.Finished, &m.LogEnd} }, `
SELECT s.job, s.version, s.end_time IS NOT NULL, coalesce((SELECT max(position) FROM logs WHERE job = s.job), 0)
FROM job_states s WHERE s.job = ANY ($1)`, jobs)
}

// KeyMark is the mark of the key that seals this database's secrets. The first to be offered stays.
func (s *Store) KeyMark(ctx context.Context, offered string) (mark string, err error) {
	err = s.pool.QueryRow(ctx, `INSERT INTO settings VALUES ('key-mark', to_jsonb($1::text)) ON CONFLICT (name)
DO UPDATE SET value = settings.value RETURNING value #>> '{}'`, offered).Scan(&mark)
	return mark, err
}
