package store

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// Readers follow a log by position, so a row must never commit after one with a higher position.
// Every transaction that adds to a log therefore takes outputLock before it draws a position,
// and Postgres releases the lock only once the commit is visible. This orders the engine,
// the OutputWriter, the janitor and the writers of a deposed leader alike.

// LSN is a place in Postgres's write-ahead log.
type LSN int64

// OutputWriter stores Output on a connection of its own, so it never takes one from a request.
// Only HasFlushed is safe for concurrent use.
type OutputWriter struct {
	conn *pgx.Conn
	// canDefer says that a commit is durable as soon as this Postgres has flushed it,
	// and that Postgres tells how far it has flushed.
	canDefer bool
	flushed  atomic.Int64 // the highest LSN that it has seen flushed
}

// lostPositions is more than the positions that deferred commits can draw between two flushes.
// A crash of Postgres forgets those, though a reader's cursor may be at one of them.
const lostPositions = 1 << 20

// NewOutputWriter connects. The caller must close the writer.
func (s *Store) NewOutputWriter(ctx context.Context) (*OutputWriter, error) {
	config := s.pool.Config().ConnConfig
	// Otherwise Postgres would plan the insert anew for each number of chunks.
	config.RuntimeParams["plan_cache_mode"] = "force_generic_plan"
	// Setting up a hash table takes longer than sorting the few rows of one frame.
	config.RuntimeParams["enable_hashagg"] = "off"
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	writeStorableJSON(conn)
	w := &OutputWriter{conn: conn}
	// Some hosted kinds of Postgres refuse this question. Their commits are never deferred.
	_ = conn.QueryRow(ctx, `SELECT current_setting('synchronous_standby_names') = '' AND pg_current_wal_flush_lsn() IS NOT NULL`).Scan(&w.canDefer)

	var skip Output
	skip.others.Queue(`SELECT setval(name, nextval(name) + $1) FROM pg_get_serial_sequence('logs', 'position') name`, lostPositions)
	if _, err := w.commit(ctx, &skip, true); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close ends the connection. What was deferred and not flushed may be lost.
func (w *OutputWriter) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = w.conn.Close(ctx) // The socket is closed in any case.
}

// IsClosed reports whether the connection has been closed, or has broken.
func (w *OutputWriter) IsClosed() bool { return w.conn.IsClosed() }

// Write commits output. When it returns, this output and all earlier output is durable.
func (w *OutputWriter) Write(ctx context.Context, o *Output) error {
	_, err := w.commit(ctx, o, false)
	return err
}

// WriteDeferred commits output without waiting for the disk. It is durable once Flush
// has succeeded for the returned place, or at once if that is 0.
func (w *OutputWriter) WriteDeferred(ctx context.Context, o *Output) (LSN, error) {
	return w.commit(ctx, o, true)
}

// Flush makes this writer's commits durable up to a place. It does not wait for the
// disk if a later commit of any session, such as the engine's, has done so already.
func (w *OutputWriter) Flush(ctx context.Context, through LSN) error {
	if w.HasFlushed(through) {
		return nil
	}
	var flushed int64
	if err := w.conn.QueryRow(ctx, `SELECT `+flushedLSN).Scan(&flushed); err != nil {
		return fmt.Errorf("ask how far the database has flushed: %w", err)
	}
	if LSN(flushed) < through {
		if err := w.Write(ctx, &Output{}); err != nil {
			return err
		}
		flushed = int64(through)
	}
	w.flushed.Store(flushed)
	return nil
}

// HasFlushed reports whether this writer's commits are known to be durable up to a place.
func (w *OutputWriter) HasFlushed(through LSN) bool { return LSN(w.flushed.Load()) >= through }

const (
	flushedLSN  = `(pg_current_wal_flush_lsn() - '0/0')::bigint`
	insertedLSN = `(pg_current_wal_insert_lsn() - '0/0')::bigint`
)

func (w *OutputWriter) commit(ctx context.Context, o *Output, mayDefer bool) (LSN, error) {
	deferred := mayDefer && w.canDefer
	var batch pgx.Batch
	batch.Queue(`BEGIN`)
	if deferred {
		batch.Queue(takeLock+`, set_config('synchronous_commit', 'off', true)`, outputLock)
	} else {
		batch.Queue(takeLock, outputLock)
		// Postgres flushes nothing for a transaction that changes nothing, as when all of its rows are repeats.
		batch.Queue(`UPDATE output_state SET flushes = flushes + 1 WHERE id = 1`)
	}
	if len(o.chunks.jobs) > 0 {
		o.chunks.queue(&batch)
	}
	for _, query := range o.others.QueuedQueries {
		batch.Queue(query.SQL, query.Arguments...)
	}
	batch.Queue(`COMMIT`)
	var end, flushed int64
	if deferred {
		batch.Queue(`SELECT ` + insertedLSN + `, ` + flushedLSN).QueryRow(func(row pgx.Row) error { return row.Scan(&end, &flushed) })
	}
	if err := sendStorable(ctx, w.conn, &batch); err != nil {
		w.rollBack(ctx)
		return 0, fmt.Errorf("store output: %w", err)
	}
	if deferred {
		w.flushed.Store(flushed)
	}
	return LSN(end), nil
}

// rollBack ends a failed transaction, or else the connection.
func (w *OutputWriter) rollBack(ctx context.Context) {
	if _, err := w.conn.Exec(ctx, `ROLLBACK`); err != nil {
		w.Close()
	}
}

// ProjectOutput is how much output the project of a job has stored.
type ProjectOutput struct {
	Job     int64
	Project string
	Bytes   int64
}

// ProjectOutputs reads them for those of some jobs that exist.
func (w *OutputWriter) ProjectOutputs(ctx context.Context, jobs []int64) ([]ProjectOutput, error) {
	return collect(ctx, w.conn, func(p *ProjectOutput) []any { return []any{&p.Job, &p.Project, &p.Bytes} }, `
SELECT number, project, coalesce((SELECT bytes FROM project_output o WHERE o.project = j.project), 0)
FROM jobs j WHERE number = ANY ($1)`, jobs)
}

// UndeletedBytes is how much output a project has stored, without that of the jobs which wait to be purged.
func (w *OutputWriter) UndeletedBytes(ctx context.Context, project string) (bytes int64, err error) {
	err = w.conn.QueryRow(ctx, `
SELECT coalesce((SELECT bytes FROM project_output WHERE project = $1), 0)
	- coalesce((SELECT sum(bytes) FROM purges JOIN job_output USING (job) WHERE project = $1), 0)::bigint`, project).Scan(&bytes)
	return bytes, err
}

// ReusableBytes estimates how much output fits into the pages that removed output has left.
// Postgres keeps most such pages, so the disk does not show them as free.
func (w *OutputWriter) ReusableBytes(ctx context.Context) (bytes int64, err error) {
	err = w.conn.QueryRow(ctx, `
SELECT least(peak, (SELECT sum(pg_total_relation_size(name)) FROM unnest($1::text[]) name))::bigint - `+allOutputBytes+`
FROM output_state WHERE id = 1`, outputTables).Scan(&bytes)
	return bytes, err
}
