// Package store holds every SQL statement of Candor. Each method is one
// transaction. It is internal to Candor.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
	"github.com/jackc/pgx/v5/pgxpool"
)

// The keys of Candor's advisory locks.
const (
	leaderLock int64 = 0x63616e646f720001 + iota
	submitLock
	migrateLock
	outputLock
	recountLock
	presenceLock
)

// takeLock waits for the advisory lock in $1, and holds it until the transaction ends.
const takeLock = `SELECT pg_advisory_xact_lock($1)`

// BucketConnections is how many connections the buckets use at most, besides those of the rest of the server.
const BucketConnections = 8

// Store is a Postgres database with Candor's schema.
type Store struct {
	pool *pgxpool.Pool
	// bucketPool is for the buckets, so that no flood of storage calls makes agents or submissions wait for a connection.
	bucketPool   *pgxpool.Pool
	stopWatching context.CancelFunc
}

// Open connects to a database and brings its schema up to date.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("read the database URL: %w", err)
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	config.MaxConns = max(config.MaxConns, 8)
	settings := config.ConnConfig.RuntimeParams
	settings["application_name"] = "candor"
	// Every statement has an index. A plan made while a table was tiny would go
	// on scanning it whole during the very burst that makes it large.
	settings["enable_seqscan"] = "off"
	// A merge join would walk through all newer jobs to reach a page of old ones.
	settings["enable_mergejoin"] = "off"
	settings["jit"] = "off"

	if err := migrate(ctx, *config.ConnConfig, 0); err != nil {
		return nil, err
	}
	watchdog := newConnWatchdog(&config.ConnConfig.Config)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	bucketConfig := config.Copy()
	bucketConfig.MaxConns = BucketConnections
	bucketPool, err := pgxpool.NewWithConfig(ctx, bucketConfig)
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Store{pool: pool, bucketPool: bucketPool, stopWatching: stop}
	go watchdog.run(watching, s.Ping)
	return s, nil
}

// Close ends all connections but those of a Leader and an OutputWriter.
func (s *Store) Close() {
	s.stopWatching()
	s.pool.Close()
	s.bucketPool.Close()
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return s.pool.Ping(ctx)
}

// IsOutage reports whether an error means that the database is away, so that
// the same call may work later.
func IsOutage(err error) bool {
	if _, cannotConnect := errors.AsType[*pgconn.ConnectError](err); cannotConnect {
		return true
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return isOutageCode(refusal.Code)
	}
	_, broken := errors.AsType[net.Error](err)
	return broken || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.ErrUnexpectedEOF)
}

// isOutageCode picks the classes for connections, insufficient resources, operator intervention and system errors.
func isOutageCode(code string) bool {
	return slices.Contains([]string{"08", "53", "57", "58"}, code[:min(len(code), 2)])
}

// IsDiskFull reports whether Postgres has refused a write for lack of room.
func IsDiskFull(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == pgerrcode.DiskFull
}

// Symptom is the gist of an outage, without the addresses and names that anyone could otherwise read.
func Symptom(err error) string {
	if IsDiskFull(err) {
		return "its disk is full"
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && isOutageCode(refusal.Code) {
		return refusal.Message
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "it does not answer, or refuses this server"
}

// IsBadData reports whether Postgres has refused a value that it cannot hold.
func IsBadData(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.HasPrefix(refusal.Code, "22")
}

// querier is a pool, a connection or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// collect runs a query and reads each row into the fields that `into` lists.
func collect[T any](ctx context.Context, q querier, into func(*T) []any, sql string, args ...any) ([]T, error) {
	rows, err := q.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (T, error) {
		var item T
		err := row.Scan(into(&item)...)
		return item, err
	})
}

// whole reads a row of one column.
func whole[T any](item *T) []any { return []any{item} }

// nullable maps the zero time to NULL and back.
func nullable(t *time.Time) *zeronull.Timestamptz { return (*zeronull.Timestamptz)(t) }

// snapshot runs reads that must agree with each other.
func (s *Store) snapshot(ctx context.Context, read func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, read)
}
