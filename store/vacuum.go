package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Vacuum makes the room of removed output usable at once, which autovacuum would do only later.
// Empty pages at the end of a table go back to the disk, and the others are used for new output.
// If the logs that remain take less than rewriteBelow bytes, they are rewritten, so that all of
// their room goes back. Logs can be neither read nor written during that rewrite.
func (s *Store) Vacuum(ctx context.Context, rewriteBelow int64) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	defer func() { _ = conn.Close(ctx) }() // The socket is closed in any case.
	for _, table := range outputTables {
		if _, err := conn.Exec(ctx, `VACUUM `+table); err != nil {
			return fmt.Errorf("vacuum %s: %w", table, err)
		}
	}

	var worthRewriting bool
	err = conn.QueryRow(ctx, `
SELECT stored < $1 AND pg_total_relation_size('logs') > 2 * stored + $2 AND NOT EXISTS (SELECT FROM jobs WHERE number <= uncounted)
FROM output_state, `+allOutputBytes+` counts (stored) WHERE id = 1`, rewriteBelow, minRewriteGain).Scan(&worthRewriting)
	if err != nil || !worthRewriting {
		return err
	}
	// All writers would queue behind a rewrite that waits for a long reader, such as a backup, or that takes long itself.
	if _, err := conn.Exec(ctx, `SET lock_timeout = '200ms'; SET statement_timeout = '20s'`); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, `VACUUM FULL logs`)
	if hasTimedOut(err) {
		return nil // The room stays in the table, where new logs use it.
	}
	return err
}

func hasTimedOut(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (refusal.Code == pgerrcode.LockNotAvailable || refusal.Code == pgerrcode.QueryCanceled)
}

const minRewriteGain = 1 << 20

// LimitWAL makes a checkpoint if half a segment of write-ahead log has been written since the last one.
// Postgres can then reuse its segments, and need not make new ones. It takes a superuser.
func (s *Store) LimitWAL(ctx context.Context) error {
	var isDue bool
	err := s.pool.QueryRow(ctx, `SELECT pg_current_wal_insert_lsn() - redo_lsn > 8 << 20 FROM pg_control_checkpoint()`).Scan(&isDue)
	if err != nil || !isDue {
		return err
	}
	_, err = s.pool.Exec(ctx, `CHECKPOINT`)
	return err
}
