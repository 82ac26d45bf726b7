package store

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/candor-batch/candor/migrations"
)

// migrate brings the schema up to a version, or for 0 up to date.
func migrate(ctx context.Context, config pgx.ConnConfig, target int64) error {
	// Servers that start together take turns. The lock is held on a connection of its own.
	guard, err := pgx.ConnectConfig(ctx, &config)
	if err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	defer func() { _ = guard.Close(ctx) }()
	if _, err := guard.Exec(ctx, `SELECT pg_advisory_lock($1)`, migrateLock); err != nil {
		return fmt.Errorf("lock the schema: %w", err)
	}

	db := stdlib.OpenDB(config)
	defer func() { _ = db.Close() }()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations.Files)
	if err != nil {
		return fmt.Errorf("read the migrations: %w", err)
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the schema's version: %w", err)
	}
	if wanted := max(current, target); wanted > known {
		return fmt.Errorf("the database has schema version %d, which is newer than this program's %d: run the newer Candor that wrote it", wanted, known)
	}
	if _, err := provider.UpTo(ctx, cmp.Or(target, known)); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}
