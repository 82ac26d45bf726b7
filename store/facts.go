package store

import (
	"context"
	"time"
)

// Facts are what `candor doctor` asks of Postgres.
type Facts struct {
	Version, Size string
	Durable       bool
	Now           time.Time
}

// Facts asks Postgres about itself.
func (s *Store) Facts(ctx context.Context) (f Facts, err error) {
	err = s.pool.QueryRow(ctx, `SELECT current_setting('server_version'), pg_size_pretty(pg_database_size(current_database())),
	current_setting('fsync')::bool AND current_setting('synchronous_commit') <> 'off', clock_timestamp()`).Scan(&f.Version, &f.Size, &f.Durable, &f.Now)
	return f, err
}

// Backlog is what is under way outside the engine.
type Backlog struct{ Machines, Deleting, Notifications int }

// Backlog counts the machines and the undelivered notifications.
func (s *Store) Backlog(ctx context.Context) (b Backlog, err error) {
	err = s.pool.QueryRow(ctx, `SELECT count(*), count(*) FILTER (WHERE deleting), (SELECT count(*) FROM (SELECT FROM notifications LIMIT 100000) n)
FROM machines`).Scan(&b.Machines, &b.Deleting, &b.Notifications)
	return b, err
}
